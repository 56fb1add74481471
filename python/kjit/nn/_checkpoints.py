"""Reads a layer of a GPTQ, AWQ or compressed-tensors checkpoint."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .._errors import ArgumentError
from ._weights import MIDDLE, Int4Weights, nibbles_of, regroup

Tensors = Mapping[str, Tensor]
Config = Mapping[str, Any]

PACKED_NAMES = ("qweight", "weight_packed")

_WORDS = (torch.int32,)
_INDICES = (torch.int32, torch.int64)
_FLOATS = (torch.float16, torch.bfloat16, torch.float32)
_AWQ_PLACES = [0, 4, 1, 5, 2, 6, 3, 7]  # where in its word each of eight outputs is


def _require(config: Config, key: str, *allowed: object) -> None:
    value = config.get(key)
    if value is not None and (value.lower() if isinstance(value, str) else value) not in allowed:
        choices = " or ".join(map(repr, allowed))
        raise ArgumentError(f"the checkpoint's {key} is {value!r}, and kjit reads only {choices}")


def _require_only(tensors: Tensors, *names: str) -> None:
    if unknown := sorted(set(tensors) - {*names, "bias"}):
        raise ArgumentError(f"the layer has tensors that kjit cannot apply: {', '.join(unknown)}")


def _take(tensors: Tensors, name: str, dtypes: tuple[torch.dtype, ...], *shape: int) -> Tensor:
    """A size of -1 stands for any."""
    if name not in tensors:
        raise ArgumentError(f"the layer has no {name}")
    tensor = tensors[name]
    if tensor.dtype not in dtypes:
        raise ArgumentError(f"{name} is {tensor.dtype}, not {' or '.join(map(str, dtypes))}")
    if tensor.ndim != len(shape) or tensor.numel() == 0:
        raise ArgumentError(f"{name} cannot have the shape {list(tensor.shape)}")
    needed = [has if size == -1 else size for size, has in zip(shape, tensor.shape, strict=True)]
    if list(tensor.shape) != needed:
        raise ArgumentError(f"{name} has the shape {list(tensor.shape)}, and 4 bits need {needed}")
    return tensor


def _groups_in_order(codes: Tensor, group_size: object) -> Tensor:
    if not isinstance(group_size, int) or (group_size < 1 and group_size != -1):
        raise ArgumentError(f"the checkpoint's group_size is {group_size!r}")
    inputs = torch.arange(codes.shape[1], device=codes.device)
    return inputs // (len(inputs) if group_size == -1 else group_size)


def _finish(codes: Tensor, scales: Tensor, zeros: Tensor | None, groups: Tensor) -> Int4Weights:
    if (count := int(groups.max()) + 1) != scales.shape[1]:
        raise ArgumentError(f"the layer has {count} groups, and scales for {scales.shape[1]}")
    return regroup(codes, scales, zeros, groups)


def _gptq_zeros(words: Tensor, config: Config) -> Tensor:
    if "gptq_v2" in (str(config.get(key)).lower() for key in ("checkpoint_format", "format")):
        return nibbles_of(words)
    # Zero points are stored less one. GPTQModel subtracts from the whole word, so a 0 borrows from
    # its neighbour, and adding undoes that. AutoGPTQ's -1 overwrites the rest of the word.
    if "gptqmodel" not in str(config.get("meta")).lower() and (nibbles_of(words) == 15).any():
        raise ArgumentError(
            "the layer has a zero point of 0, which damages its neighbours in the gptq format "
            "unless GPTQModel wrote it; quantise the model again as gptq_v2"
        )
    return nibbles_of((words.long() + 0x11111111).int())


def _read_gptq(tensors: Tensors, config: Config) -> Int4Weights:
    for key in ("checkpoint_format", "format"):
        _require(config, key, "gptq", "gptq_v2")
    _require_only(tensors, "qweight", "qzeros", "scales", "g_idx")
    codes = nibbles_of(_take(tensors, "qweight", _WORDS, -1, -1).T)
    outputs, inputs = codes.shape
    scales = _take(tensors, "scales", _FLOATS, -1, outputs)
    words = _take(tensors, "qzeros", _WORDS, len(scales), -(-outputs // 8))
    zeros = _gptq_zeros(words, config)[:, :outputs]
    if config.get("sym") and any((zeros == MIDDLE + error).all() for error in (-1, 1)):
        raise ArgumentError("the zero points are all off by one, so checkpoint_format is wrong")
    if "g_idx" in tensors or config.get("desc_act"):
        groups = _take(tensors, "g_idx", _INDICES, inputs)
    else:
        groups = _groups_in_order(codes, config.get("group_size"))
    return _finish(codes, scales.T, zeros.T, groups)


def _read_awq(tensors: Tensors, config: Config) -> Int4Weights:
    def unpack(words: Tensor) -> Tensor:
        return nibbles_of(words).unflatten(1, (-1, 8))[..., _AWQ_PLACES].flatten(1).T.contiguous()

    for key in ("version", "checkpoint_format", "format"):
        _require(config, key, "gemm")
    if config.get("backend") == "llm-awq":
        raise ArgumentError("the checkpoint has llm-awq's layout, and kjit reads only 'gemm'")
    _require_only(tensors, "qweight", "qzeros", "scales")
    codes = unpack(_take(tensors, "qweight", _WORDS, -1, -1))
    scales = _take(tensors, "scales", _FLOATS, -1, len(codes))
    zeros = unpack(_take(tensors, "qzeros", _WORDS, len(scales), len(codes) // 8))
    return _finish(codes, scales.T, zeros, _groups_in_order(codes, config.get("group_size")))


def _int4_schemes(config: Config) -> list[Config]:
    """A model may mix schemes. A layer's shapes then tell whether it has one of these."""
    schemes, refusal = [], ArgumentError("the checkpoint has no config_groups with weights")
    for group in (config.get("config_groups") or {}).values():
        if not isinstance(group, Mapping):
            raise ArgumentError("the checkpoint's config_groups name a preset, and not its scheme")
        for key in ("input_activations", "output_activations"):
            if group.get(key) and group[key].get("dynamic") is not True:
                raise ArgumentError(f"the checkpoint quantises {key} statically")
        if weights := group.get("weights"):
            try:
                _require(weights, "type", "int")
                _require(weights, "num_bits", 4)
                _require(weights, "strategy", "group", "channel")
                _require(group, "format", "pack-quantized")
                schemes.append(weights)
            except ArgumentError as error:
                refusal = error
    if not schemes:
        raise refusal
    return schemes


def _read_compressed_tensors(tensors: Tensors, config: Config) -> Int4Weights:
    _require(config, "format", "pack-quantized", "mixed-precision")
    _require(config.get("sparsity_config") or {}, "format", "dense")
    schemes = _int4_schemes(config)
    parts = ("packed", "scale", "shape", "zero_point", "g_idx")
    _require_only(tensors, *(f"weight_{part}" for part in parts))
    outputs, inputs = _take(tensors, "weight_shape", _INDICES, 2).tolist()
    words = _take(tensors, "weight_packed", _WORDS, outputs, -(-inputs // 8))
    codes = nibbles_of(words)[:, :inputs]
    scales = _take(tensors, "weight_scale", _FLOATS, outputs, -1)
    count = scales.shape[1]
    sized = [(one.get("group_size") or -1, one) for one in schemes]
    sized = [(size, one) for size, one in sized if count == max(1, -(-inputs // size))]
    if not sized or (count > 1 and len({size for size, _ in sized}) > 1):
        raise ArgumentError(f"no single group_size gives {inputs} inputs {count} groups of scales")
    zeros = None
    if "weight_zero_point" in tensors or not any(one.get("symmetric", True) for _, one in sized):
        words = _take(tensors, "weight_zero_point", _WORDS, -(-outputs // 8), count)
        zeros = nibbles_of(words.T).T[:outputs]
    if "weight_g_idx" in tensors or all(one.get("actorder") == "group" for _, one in sized):
        groups = _take(tensors, "weight_g_idx", _INDICES, inputs)
        if (groups != -1).any():  # as they all are until the inputs are reordered
            return _finish(codes, scales, zeros, groups)
    return _finish(codes, scales, zeros, _groups_in_order(codes, sized[0][0]))


_READERS = {"gptq": _read_gptq, "awq": _read_awq, "compressed-tensors": _read_compressed_tensors}
_UNSUPPORTED = (
    *("is_marlin_format", "rotation", "activation", "adapter"),
    *("transform_config", "kv_cache_scheme", "moe_sparsity_config"),
)


def read_layer(tensors: Tensors, config: Config) -> Int4Weights:
    """`tensors` are named without the layer's prefix. `config` is the `quantization_config`."""
    if config.get("quant_method") is None:
        raise ArgumentError("the checkpoint's quantization_config has no quant_method")
    _require(config, "quant_method", *_READERS)
    _require(config, "bits", 4)
    _require(config, "pack_dtype", "int32")
    for key in _UNSUPPORTED:
        if config.get(key):
            raise ArgumentError(f"the checkpoint sets {key}, which kjit does not support")
    return _READERS[config["quant_method"].lower()](tensors, config)
