"""Passes a tensor descriptor that was made on the host, as Triton's own launcher does."""

from typing import Any

from triton.tools.tensor_descriptor import TensorDescriptor

from .._errors import Unsupported

_FLAGS = 1 + hasattr(TensorDescriptor, "round_f32_to_tf32")  # beside the one for padding


def base_name(parameter: str) -> str:
    """The descriptor's own name stands for its block's shape, which is compiled in."""
    return f"{parameter}_base"


def descriptor_dimensions(parameter: str, rank: int) -> list[str]:
    return [f"{parameter}_{what}{axis}" for what in ("shape", "step") for axis in range(rank)]


def descriptor_values(parameter: str, descriptor: TensorDescriptor) -> dict[str, int]:
    if descriptor.padding != "zero" or getattr(descriptor, "round_f32_to_tf32", False):
        raise Unsupported(f"kjit cannot pass '{parameter}', which pads with NaN or rounds to TF32")
    names = descriptor_dimensions(parameter, len(descriptor.shape))
    return dict(zip(names, [*descriptor.shape, *descriptor.strides], strict=True))


def descriptor_args(parameter: str, rank: int, pointer: str, is_tensor_map: bool) -> list[Any]:
    """Its part of a sweep's `args`."""
    names = descriptor_dimensions(parameter, rank)
    shape, strides = names[:rank], names[rank:]
    after = [*(f"i32({size})" for size in shape), *(f"i64({stride})" for stride in strides)]
    if not is_tensor_map:
        return [pointer, *(f"i64({name})" for name in names), *["bool(false)"] * _FLAGS, *after]
    tensor_map = {
        "tensor_map": pointer,
        "shape": shape,
        "strides": strides[:-1],
        "box": [f"triton_{parameter}_box{axis}" for axis in range(rank)],
        "swizzle": f"triton_{parameter}_swizzle",
    }
    return [tensor_map, *after]
