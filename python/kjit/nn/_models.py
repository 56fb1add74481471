"""Puts int4 layers into a whole model."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module

from .._errors import ArgumentError
from . import _winners
from ._checkpoints import PACKED_NAMES
from ._linear import Int4Linear, require_activations


def _weight_of(module: Module) -> Tensor | None:
    """As [out, in], if it is a plain linear layer. A subclass may do more, so it is none."""
    if type(module) is torch.nn.Linear:
        return module.weight
    kind = f"{type(module).__module__}.{type(module).__name__}"
    return module.weight.T if kind == "transformers.pytorch_utils.Conv1D" else None  # GPT-2


@contextmanager
def _naming(layer: str) -> Iterator[None]:
    try:
        yield
    except ArgumentError as error:
        raise ArgumentError(f"cannot swap '{layer}': {error}") from None


def _require_no_hooks(module: Module) -> None:
    if module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module):
        raise ArgumentError("it has hooks, which the new layer would lose; remove them, or skip it")


def _left_alone(model: Module, skip: Iterable[str], head: bool) -> set[str]:
    modules = dict(model.named_modules(remove_duplicate=False))
    left = set()
    for pattern in [skip] if isinstance(skip, str) else skip:
        if not (names := [one for one in modules if fnmatchcase(f".{one}.", f"*.{pattern}.*")]):
            raise ArgumentError(f"no module of the model matches '{pattern}' in `skip`")
        left.update(names)
    tied = {id(one.weight) for one in modules.values() if isinstance(one, torch.nn.Embedding)}
    for name, module in () if head else modules.items():
        if name.rpartition(".")[2] == "lm_head" or id(_weight_of(module)) in tied:
            left.add(name)
    return left


def _from_floats(model: Module, left: set[str], **settings: Any) -> dict[str, Int4Linear]:
    made: dict[Module, Int4Linear] = {}  # a layer that has two names stays one layer
    layers = {}
    for name, module in model.named_modules(remove_duplicate=False):
        weight = _weight_of(module)
        if weight is None or name in left:
            continue
        if module not in made:
            with _naming(name):
                _require_no_hooks(module)
                linear = SimpleNamespace(weight=weight, bias=module.bias)
                made[module] = Int4Linear.from_float(linear, **settings)
        layers[name] = made[module]
    if not layers:
        raise ArgumentError("the model has no plain torch.nn.Linear that is left to swap")
    return layers


def _from_checkpoint(
    model: Module, checkpoint: Mapping[str, Tensor], config: Mapping[str, Any], fp8: bool
) -> dict[str, Int4Linear]:
    by_module: dict[str, dict[str, Tensor]] = {}
    for key, tensor in checkpoint.items():
        name, _, own = key.rpartition(".")
        by_module.setdefault(name, {})[own] = tensor
    modules = dict(model.named_modules(remove_duplicate=False))
    layers = {}
    for name, tensors in by_module.items():
        if tensors.keys().isdisjoint(PACKED_NAMES):
            continue
        with _naming(name):
            weight = _weight_of(modules[name]) if name in modules else None
            if weight is None:
                raise ArgumentError("the model has no plain torch.nn.Linear of that name")
            _require_no_hooks(modules[name])
            if not weight.is_meta:
                tensors = {key: one.to(weight.device) for key, one in tensors.items()}
            layer = layers[name] = Int4Linear.from_checkpoint(tensors, config, fp8=fp8)
            layer.to(weight.dtype)
            if (shape := [layer.out_features, layer.in_features]) != list(weight.shape):
                raise ArgumentError(f"its weights are {shape}, not {list(weight.shape)}")
            if layer.bias is None and modules[name].bias is not None:
                raise ArgumentError("the checkpoint lacks its bias")
    if not layers:
        raise ArgumentError(f"the checkpoint has no tensor named {' or '.join(PACKED_NAMES)}")
    return layers


def _load_others(model: Module, checkpoint: Mapping[str, Tensor], swapped: Iterable[str]) -> None:
    """A checkpoint has tied weights under one of their names."""

    def is_other(key: str) -> bool:
        return key.rpartition(".")[0] not in swapped

    wanted = {key: one for key, one in model.state_dict(keep_vars=True).items() if is_other(key)}
    found = {id(one) for key, one in wanted.items() if key in checkpoint}
    for key, one in wanted.items():
        if id(one) not in found:
            raise ArgumentError(f"the checkpoint has nothing under the model's name '{key}'")
        if one.is_meta:
            raise ArgumentError(f"'{key}' is on the meta device, so nothing can be loaded into it")
    for key in filter(is_other, checkpoint):
        if key not in wanted and not key.endswith(".inv_freq"):  # which a model works out itself
            raise ArgumentError(f"the model has no place for the checkpoint's '{key}'")
    model.load_state_dict({key: checkpoint[key] for key in wanted if key in checkpoint}, False)


def swap_linears(
    model: Module,
    checkpoint: Mapping[str, Tensor] | None = None,
    config: Mapping[str, Any] | None = None,
    *,
    skip: Iterable[str] = (),
    head: bool = False,
    group_size: int = 128,
    zero_points: bool = True,
    fp8: bool = False,
) -> list[str]:
    """Replaces the model's linear layers by Int4Linear, and returns their names.

    With a quantised `checkpoint` and its `config`, it replaces the layers that are quantised there,
    and loads the model's other tensors too. Otherwise it rounds the model's own weights, but for
    the modules in `skip` and, without `head`, the output layer. If one is refused, none changes.
    """
    if checkpoint is not None and config is not None:
        layers = _from_checkpoint(model, checkpoint, config, fp8)
        _load_others(model, checkpoint, layers)
    elif checkpoint is None and config is None:
        left = _left_alone(model, skip, head)
        layers = _from_floats(model, left, group_size=group_size, zero_points=zero_points, fp8=fp8)
    else:
        raise ArgumentError("a checkpoint and its quantization_config go together")
    if "" in layers:
        raise ArgumentError("the model is itself a linear layer; use Int4Linear.from_float")
    for name, layer in layers.items():
        parent, _, own = name.rpartition(".")
        setattr(model.get_submodule(parent), own, layer)
    return list(layers)


def _example(layer: Int4Linear, dtype: torch.dtype, rows: int) -> dict[str, Any]:
    return layer._arguments(layer.packed.new_empty(rows, layer.in_features, dtype=dtype))


def tune(model: Module, dtype: torch.dtype | None = None, max_batch: int = 8192) -> None:
    """Makes each Int4Linear ready for every batch of up to `max_batch` rows, on its device.

    `dtype` is that of the activations. The default is that of the model's first parameter.
    """
    if max_batch < 1:
        raise ArgumentError(f"max_batch is {max_batch}, but should be at least 1")
    dtype = dtype or next((one.dtype for one in model.parameters()), torch.bfloat16)
    require_activations(dtype)
    layers = [one for one in model.modules() if isinstance(one, Int4Linear)]
    if not layers:
        raise ArgumentError("the model has no Int4Linear; call swap_linears first")
    for layer in {(one.extra_repr(), one.packed.device): one for one in layers}.values():
        _winners.tune(partial(_example, layer, dtype), max_batch)
