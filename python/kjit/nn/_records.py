"""Packs weights as the kernel reads them, and unpacks them. quantized/int4.cuh has the layout."""

import torch
from torch import Tensor

from ._weights import MIDDLE, nibbles_of, words_of

COLUMNS, DEPTH = 16, 128  # of a record
CODE_BYTES = COLUMNS * DEPTH // 2


def _code_order(fp8: bool, device: torch.device) -> Tensor:
    """For each nibble of a record, the index of its code in the record's [COLUMNS, DEPTH] patch."""
    axes = (torch.arange(size, device=device) for size in (4, COLUMNS, 4, 8))
    quarter, chunk, word, nibble = torch.meshgrid(*axes, indexing="ij")
    column = chunk ^ (quarter // 2 * 4 + quarter % 2)
    if fp8:
        depth = 16 * (nibble % 2) + 4 * quarter + nibble // 2
    else:
        depth = 8 * (nibble % 4) + 2 * quarter + nibble // 4
    return (column * DEPTH + 32 * word + depth).flatten()


def _patches(values: Tensor, groups: int, width: int, padding: int) -> Tensor:
    """[N, about groups * width] as [groups, tiles, COLUMNS, width]."""
    extra = (0, groups * width - values.shape[1], 0, -len(values) % COLUMNS)
    padded = torch.nn.functional.pad(values, extra, value=padding)
    return padded.reshape(-1, COLUMNS, groups, width).permute(2, 0, 1, 3)


def _rows(patches: Tensor, rows: int, columns: int) -> Tensor:
    return patches.permute(1, 2, 0, 3).flatten(2).flatten(0, 1)[:rows, :columns].contiguous()


def packed_shape(rows: int, columns: int, group_size: int, has_zeros: bool) -> list[int]:
    shared_bytes = (2 + has_zeros) * DEPTH // group_size * COLUMNS
    return [-(-columns // DEPTH), -(-rows // COLUMNS), (CODE_BYTES + shared_bytes) // 4]


def pack(codes: Tensor, scales: Tensor, zeros: Tensor | None, group_size: int, fp8: bool) -> Tensor:
    groups, parts = -(-codes.shape[1] // DEPTH), DEPTH // group_size
    nibbles = _patches(codes, groups, DEPTH, MIDDLE).flatten(2)[..., _code_order(fp8, codes.device)]
    if fp8 and zeros is None:
        nibbles = torch.where(nibbles < MIDDLE, 15 - 2 * nibbles, 2 * nibbles - 16)
    shared = (
        _patches(one, groups, parts, 0).mT.flatten(2).contiguous().view(torch.int32)
        for one in (scales, zeros)
        if one is not None
    )
    return torch.cat([words_of(nibbles), *shared], -1)


def unpack(
    packed: Tensor, rows: int, columns: int, group_size: int, has_zeros: bool, fp8: bool
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The codes, scales and zero points that were packed."""
    parts = DEPTH // group_size
    sizes = [CODE_BYTES, 2 * parts * COLUMNS, has_zeros * parts * COLUMNS]
    pairs, scales, zeros = packed.view(torch.uint8).split(sizes, -1)
    nibbles = nibbles_of(pairs)[..., _code_order(fp8, packed.device).argsort()]
    if fp8 and not has_zeros:
        nibbles = torch.where(nibbles % 2 == 1, (15 - nibbles) // 2, nibbles // 2 + MIDDLE)

    def shared(values: Tensor) -> Tensor:
        return _rows(values.unflatten(-1, (parts, COLUMNS)).mT, rows, -(-columns // group_size))

    return (
        _rows(nibbles.unflatten(-1, (COLUMNS, DEPTH)), rows, columns),
        shared(scales.view(torch.float16)),
        shared(zeros) if has_zeros else None,
    )
