"""The Triton kernels of python_peers.py and triton_tuning.py."""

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


@triton.jit
def matmul(
    c: tl.tensor, a: tl.tensor, b: tl.tensor, M: tl.tensor, N: tl.tensor, K: tl.tensor,
    a_stride: tl.tensor, b_stride: tl.tensor, c_stride: tl.tensor,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, GROUP: tl.constexpr,
) -> None:  # fmt: skip
    """c = a b', for sizes that the tiles divide. GROUP rows of tiles run side by side."""
    tile, columns = tl.program_id(0), N // BN
    row = tile // (GROUP * columns) * GROUP + tile % GROUP
    m = row * BM + tl.arange(0, BM)
    n = tile // GROUP % columns * BN + tl.arange(0, BN)
    k = tl.arange(0, BK)
    a += m[:, None] * a_stride + k[None, :]
    b += n[None, :] * b_stride + k[:, None]
    sums = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        sums = tl.dot(tl.load(a + start), tl.load(b + start), sums)
    tl.store(c + m[:, None] * c_stride + n[None, :], sums, m[:, None] < M)
