"""A layer's weights in a state_dict. docs/guides/int4.md has the format."""

from collections.abc import Mapping

import torch
from torch import Tensor

from .._errors import ArgumentError
from ._weights import GROUP_SIZES, Int4Weights, as_half, nibbles_of, words_of

STATE_NAMES = ("codes", "scales", "zeros", "order")


def to_state(weights: Int4Weights) -> dict[str, Tensor]:
    tensors = words_of(weights.codes), weights.scales, weights.zeros, weights.order
    return {name: one for name, one in zip(STATE_NAMES, tensors, strict=True) if one is not None}


def from_state(state: Mapping[str, Tensor], rows: int, columns: int) -> Int4Weights:
    codes, scales, zeros, order = state["codes"], state["scales"], *map(state.get, STATE_NAMES[2:])
    if (codes.shape, codes.dtype) != ((rows, columns // 8), torch.int32):
        raise ArgumentError(f"the codes are not int32 [{rows}, {columns // 8}]")
    sizes = [size for size in GROUP_SIZES if scales.shape == (rows, -(-columns // size))]
    if not sizes:
        raise ArgumentError(f"scales of the shape {list(scales.shape)} fit no size of group")
    if zeros is not None and (
        (zeros.shape, zeros.dtype) != (scales.shape, torch.uint8) or zeros.max() > 15
    ):
        raise ArgumentError("the zeros are not uint8 up to 15, with the shape of the scales")
    if order is not None and order.sort().values.tolist() != list(range(columns)):
        raise ArgumentError(f"the order is no permutation of {columns} inputs")
    return Int4Weights(nibbles_of(codes), as_half(scales), zeros, sizes[-1], order)
