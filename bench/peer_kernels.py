"""Triton's side of python_peers.py."""

import triton
import triton.language as tl


@triton.jit
def scale(y: tl.tensor, x: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, 2 * tl.load(x + i, i < n), i < n)


@triton.jit
def rmsnorm(
    y: tl.tensor, x: tl.tensor, w: tl.tensor, width: tl.tensor, eps: tl.tensor, BLOCK: tl.constexpr
) -> None:
    row = tl.program_id(0) * width
    squares = tl.zeros([BLOCK], tl.float32)
    for start in range(0, width, BLOCK):
        i = start + tl.arange(0, BLOCK)
        values = tl.load(x + row + i, i < width, 0).to(tl.float32)
        squares += values * values
    factor = tl.rsqrt(tl.sum(squares) / width + eps)
    for start in range(0, width, BLOCK):
        i = start + tl.arange(0, BLOCK)
        values = tl.load(x + row + i, i < width).to(tl.float32)
        tl.store(y + row + i, values * factor * tl.load(w + i, i < width).to(tl.float32), i < width)
