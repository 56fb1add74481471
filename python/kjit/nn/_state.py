"""A layer's weights in a state_dict. docs/guides/int4.md has the format."""

from collections.abc import Mapping

import torch
from torch import Tensor

from .._errors import ArgumentError
from ._weights import GROUP_SIZES, MIDDLE, Int4Weights, as_half, nibbles_of, words_of

# The codes have a plain layer's name, so that a loader which expects one fails on their shape.
STATE_NAMES = ("weight", "scales", "zeros", "order")


def to_state(weights: Int4Weights) -> dict[str, Tensor]:
    """It always has every name, so that a lost tensor is noticed."""
    codes, scales, zeros, _, order = weights
    if zeros is None:
        zeros = torch.full_like(scales, MIDDLE, dtype=torch.uint8)
    if order is None:
        order = torch.arange(codes.shape[1], dtype=torch.int32, device=codes.device)
    return dict(zip(STATE_NAMES, (words_of(codes), scales, zeros, order.clone()), strict=True))


def completed(part: Mapping[str, Tensor], held: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A checkpoint's shard may have only some of a layer's tensors, and another size of group."""
    scales_shape = part.get("scales", part.get("zeros", held["scales"])).shape
    device = next(iter(part.values())).device

    def kept(name: str, tensor: Tensor) -> Tensor:
        shape = scales_shape if name in ("scales", "zeros") else tensor.shape
        if shape == tensor.shape and not tensor.is_meta:
            return tensor.to(device)
        if name == "order":
            return torch.arange(len(tensor), dtype=tensor.dtype, device=device)
        return torch.zeros(shape, dtype=tensor.dtype, device=device)

    return {name: part[name] if name in part else kept(name, held[name]) for name in held}


def from_state(state: Mapping[str, Tensor], rows: int, columns: int) -> Int4Weights:
    codes, scales, zeros, order = (state[name] for name in STATE_NAMES)
    if (codes.shape, codes.dtype) != ((rows, columns // 8), torch.int32):
        raise ArgumentError(
            f"the weight is not int32 [{rows}, {columns // 8}], with eight codes in each word"
        )
    sizes = [size for size in GROUP_SIZES if scales.shape == (rows, -(-columns // size))]
    if not sizes:
        raise ArgumentError(f"scales of the shape {list(scales.shape)} fit no size of group")
    if (zeros.shape, zeros.dtype) != (scales.shape, torch.uint8) or zeros.max() > 15:
        raise ArgumentError("the zeros are not uint8 up to 15, with the shape of the scales")
    if order.sort().values.tolist() != list(range(columns)):
        raise ArgumentError(f"the order is no permutation of {columns} inputs")
    order = order.to(torch.int32, copy=True)  # the layer keeps it
    return Int4Weights(nibbles_of(codes), as_half(scales), zeros, sizes[-1], order)
