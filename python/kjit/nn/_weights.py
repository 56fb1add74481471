"""A layer's int4 weights, as plain tensors."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from .._errors import ArgumentError

GROUP_SIZES = (32, 64, 128)
MIDDLE = 8  # the zero point of symmetric weights


def nibbles_of(words: Tensor) -> Tensor:
    """Splits the last axis into codes of four bits, the lowest first."""
    pairs = words.contiguous().view(torch.uint8)
    return torch.stack([pairs & 15, pairs >> 4], -1).flatten(-2)


def words_of(nibbles: Tensor) -> Tensor:
    return (nibbles[..., 0::2] | nibbles[..., 1::2] << 4).contiguous().view(torch.int32)


def require_layout(in_features: int, group_size: int) -> None:
    if group_size not in GROUP_SIZES:
        raise ArgumentError(f"a group has 32, 64 or 128 weights, not {group_size}")
    if in_features % 16 != 0:
        raise ArgumentError(f"in_features must be a multiple of 16, and is {in_features}")


def as_half(scales: Tensor) -> Tensor:
    rounded, exact = scales.half(), scales.float()
    if not scales.is_meta and not (rounded - exact).abs().max() <= exact.abs().max() / 1024:
        raise ArgumentError(f"float16 cannot hold scales whose largest is {exact.abs().max():.3g}")
    return rounded


class Int4Weights(NamedTuple):
    """The weight of input `order[k]` is `(codes[n, k] - zeros[n, g]) * scales[n, g]`, where g is
    `k // group_size`. With no `zeros` they are all MIDDLE, and with no `order` it is 0, 1, 2…
    """

    codes: Tensor  # uint8
    scales: Tensor  # float16
    zeros: Tensor | None  # uint8, from 0 to 15
    group_size: int
    order: Tensor | None  # int32

    def simplified(self) -> "Int4Weights":
        """Without zero points or an order that change nothing, since a call pays for those."""
        is_symmetric = self.zeros is None or (self.zeros == MIDDLE).all()
        is_in_order = self.order is None or (self.order.diff() > 0).all()
        return self._replace(
            zeros=None if is_symmetric else self.zeros, order=None if is_in_order else self.order
        )

    def dequantize(self) -> Tensor:
        def spread(per_group: Tensor) -> Tensor:
            return per_group.repeat_interleave(self.group_size, 1)[:, : self.codes.shape[1]]

        zeros = MIDDLE if self.zeros is None else spread(self.zeros)
        weight = (self.codes.float() - zeros) * spread(self.scales)
        return weight if self.order is None else weight[:, self.order.argsort()]


def quantize(weight: Tensor, group_size: int, zero_points: bool) -> Int4Weights:
    """Rounds to the nearest of 16 levels, which span each group's values and 0."""
    rows, columns = weight.shape
    require_layout(columns, group_size)
    if not weight.is_meta and not weight.isfinite().all():
        raise ArgumentError("the weights have an infinity or a NaN")
    padded = torch.nn.functional.pad(weight.float(), (0, -columns % group_size))
    groups = padded.view(rows, -1, group_size)
    least, most = groups.amin(-1).clamp(max=0), groups.amax(-1).clamp(min=0)
    scales = as_half((most - least) / 15 if zero_points else torch.maximum(most / 7, least / -8))
    steps = scales.float().clamp(min=1e-30)
    zeros = (-least / steps).round().clamp(0, 15) if zero_points else torch.full_like(least, MIDDLE)
    codes = ((groups / steps[..., None]).round() + zeros[..., None]).clamp(0, 15).byte()
    codes = codes.flatten(1)[:, :columns]
    return Int4Weights(codes, scales, zeros.byte() if zero_points else None, group_size, None)


def regroup(codes: Tensor, scales: Tensor, zeros: Tensor | None, groups: Tensor) -> Int4Weights:
    """For a checkpoint's weights, in which input k has the scales and zeros of column `groups[k]`.

    Inputs are sorted by their group, and a group that is larger than the kernel's is split.
    """
    if groups.shape != codes.shape[1:] or groups.min() < 0 or groups.max() >= scales.shape[1]:
        raise ArgumentError(f"the group indices do not fit {scales.shape[1]} groups of scales")
    groups, order = groups.long().sort(stable=True)
    *sizes, _ = groups.unique_consecutive(return_counts=True)[1].tolist()
    group_size = math.gcd(GROUP_SIZES[-1], *sizes)
    if group_size not in GROUP_SIZES:
        size = next(one for one in sizes if one % GROUP_SIZES[0] != 0)
        raise ArgumentError(f"a group has {size} weights, which is no multiple of {GROUP_SIZES[0]}")
    require_layout(len(groups), group_size)
    columns = groups[::group_size]
    zeros = None if zeros is None else zeros[:, columns].byte()
    weights = Int4Weights(codes, as_half(scales[:, columns]), zeros, group_size, order.int())
    weights = weights.simplified()
    return weights if weights.order is None else weights._replace(codes=codes[:, order])
