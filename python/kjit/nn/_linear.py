"""A linear layer with int4 weights."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .._errors import ArgumentError
from . import _records, _winners
from ._checkpoints import read_layer
from ._state import STATE_NAMES, completed, from_state, to_state
from ._weights import Int4Weights, quantize, require_layout


def require_activations(dtype: torch.dtype) -> None:
    if dtype not in (torch.bfloat16, torch.float16):
        raise ArgumentError(f"Int4Linear takes bfloat16 or float16 activations, not {dtype}")


class Int4Linear(torch.nn.Module):  # type: ignore[misc]
    """Stands in for `torch.nn.Linear` in inference, on bfloat16 or float16 activations.

    Every `group_size` weights of a row share a scale, and with `zero_points` a zero point. With
    `fp8`, each row of activations is first rounded to e4m3. A new layer's weights are zeros; fill
    it with `load_state_dict`, or make it with `from_float` or `from_checkpoint`.
    """

    packed: Tensor
    order: Tensor | None
    bias: Tensor | None

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: torch.dtype | None = None,
        *,
        group_size: int = 128,
        zero_points: bool = True,
        fp8: bool = False,
    ) -> None:
        super().__init__()
        require_layout(in_features, group_size)
        self.in_features, self.out_features = in_features, out_features
        self.group_size, self.zero_points, self.fp8 = group_size, zero_points, fp8
        shape = _records.packed_shape(out_features, in_features, group_size, zero_points)
        packed = torch.zeros(shape, dtype=torch.int32, device=device)
        self.register_buffer("packed", packed, persistent=False)
        self.register_buffer("order", None, persistent=False)
        zeros = torch.zeros(out_features, dtype=dtype, device=device)
        self.register_parameter("bias", torch.nn.Parameter(zeros, False) if bias else None)

    @classmethod
    def from_float(
        cls, linear: Any, *, group_size: int = 128, zero_points: bool = True, fp8: bool = False
    ) -> "Int4Linear":
        """Rounds the `weight` of a `torch.nn.Linear` to the nearest levels, and keeps `bias`."""
        return cls._of(quantize(linear.weight.detach(), group_size, zero_points), linear.bias, fp8)

    @classmethod
    def from_checkpoint(
        cls, tensors: Mapping[str, Tensor], config: Mapping[str, Any], *, fp8: bool = False
    ) -> "Int4Linear":
        """From one layer of a GPTQ, AWQ or compressed-tensors checkpoint.

        `tensors` have names such as "qweight" and "bias". `config` is the `quantization_config` in
        the model's config.json.
        """
        return cls._of(read_layer(tensors, config), tensors.get("bias"), fp8)

    @classmethod
    def _of(cls, weights: Int4Weights, bias: Tensor | None, fp8: bool) -> "Int4Linear":
        rows, columns = weights.codes.shape
        layer = cls(columns, rows, bias=False, device="meta", fp8=fp8)
        layer._set_weights(weights)
        if bias is not None:
            if bias.shape != (rows,):
                raise ArgumentError(f"the bias has the shape {list(bias.shape)}, not [{rows}]")
            layer.bias = torch.nn.Parameter(bias.detach().clone(), requires_grad=False)
        return layer

    def _set_weights(self, weights: Int4Weights) -> None:
        codes, scales, zeros, self.group_size, self.order = weights
        self.zero_points = zeros is not None
        self.packed = _records.pack(codes, scales, zeros, self.group_size, self.fp8)
        self._wait_for_weights()

    def _copy_weights(self, weights: Int4Weights) -> None:
        """In place, since a captured graph has the addresses and the kernel for this layout."""
        codes, scales, zeros, group_size, order = weights
        needed = weights.simplified()
        lacks = {
            f"groups of {group_size}": scales.shape[1] != -(-self.in_features // self.group_size),
            "zero points": needed.zeros is not None and not self.zero_points,
            "reordered activations": needed.order is not None and self.order is None,
        }
        if any(lacks.values()):
            raise ArgumentError(
                f"the state has {' and '.join(filter(lacks.get, lacks))}, but the layer does not; "
                "pass assign=True to take on the state's layout"
            )
        zeros = zeros if self.zero_points else None
        self.packed.copy_(_records.pack(codes, scales, zeros, self.group_size, self.fp8))
        if self.order is not None:
            self.order.copy_(order)
        self._wait_for_weights()

    def _wait_for_weights(self) -> None:
        """The kernel reads them without waiting for the one before it."""
        if self.packed.is_cuda:
            torch.cuda.current_stream(self.packed.device).synchronize()

    def _weights(self) -> Int4Weights:
        layout = self.out_features, self.in_features, self.group_size, self.zero_points, self.fp8
        return Int4Weights(*_records.unpack(self.packed, *layout), self.group_size, self.order)

    def __getattr__(self, name: str) -> Any:
        if name == "weight":
            raise AttributeError(
                f"Int4Linear({self.extra_repr()}) has no `weight`; call its `dequantize`, or have "
                "swap_linears skip a layer whose model reads the weight itself"
            )
        return super().__getattr__(name)

    def dequantize(self) -> Tensor:
        """The weights that it multiplies by, as float32 [out_features, in_features]."""
        return self._weights().dequantize()

    def _arguments(self, x: Tensor) -> dict[str, Any]:
        bias = self.bias
        return {
            "x": x,
            "packed": self.packed,
            "bias": bias if bias is None or bias.dtype == x.dtype else bias.to(x.dtype),
            "N": self.out_features,
            "GROUP": self.group_size,
            "ZEROS": self.zero_points,
            "FP8": self.fp8,
        }

    def forward(self, x: Tensor) -> Tensor:
        if torch.is_autocast_enabled(x.device.type):
            x = x.to(torch.get_autocast_dtype(x.device.type))
        require_activations(x.dtype)
        if x.shape[-1:] != (self.in_features,):
            raise ArgumentError(
                f"the layer has {self.in_features} inputs, but x is {list(x.shape)}"
            )
        if x.dim() == 1:
            return self.forward(x[None])[0]
        x = x.contiguous() if self.order is None else x.index_select(-1, self.order)
        return _winners.operator(**self._arguments(x))

    # A state_dict has the plain layout, which does not depend on how the kernel reads it.

    def _save_to_state_dict(self, state: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        state.update({prefix + name: one for name, one in to_state(self._weights()).items()})
        super()._save_to_state_dict(state, prefix, keep_vars)

    def _load_from_state_dict(
        self,
        state: dict[str, Any],
        prefix: str,
        metadata: dict[str, Any],
        strict: bool,
        missing: list[str],
        unexpected: list[str],
        errors: list[str],
    ) -> None:
        own = {name: state.pop(prefix + name) for name in STATE_NAMES if prefix + name in state}
        missing += [prefix + name for name in STATE_NAMES if name not in own]
        if own:
            assigns = self.packed.is_meta or metadata.get("assign_to_params_buffers")
            if not assigns:
                own = {name: one.to(self.packed.device) for name, one in own.items()}
            if len(own) < len(STATE_NAMES):
                own = completed(own, to_state(self._weights()))
            try:
                weights = from_state(own, self.out_features, self.in_features)
                if assigns:
                    self._set_weights(weights.simplified())
                else:
                    self._copy_weights(weights)
            except ArgumentError as error:
                errors.append(f"{prefix}weight: {error}")
        super()._load_from_state_dict(state, prefix, metadata, strict, missing, unexpected, errors)

    def extra_repr(self) -> str:
        names = "in_features", "out_features", "group_size", "zero_points", "fp8"
        settings = [f"{name}={getattr(self, name)}" for name in names]
        return ", ".join([*settings, f"bias={self.bias is not None}"])
