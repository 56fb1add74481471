"""Kernels and sweeps that several tests use."""

from pathlib import Path

import kjit

SCALE = """
#include <cuda_bf16.h>
#include <cuda_fp8.h>
template <class T> __global__ void scale(float* y, const T* x, float factor, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = factor * float(x[i]);
}"""

# y = 2 * x. MODE 0 is right, 1 is slow, 2 is wrong, 3 crashes and 4 hangs. It is a run-time
# argument, so that one compile serves them all.
TWICE = """
template <class T> __global__ void twice(T* y, const T* x, int mode) {
  volatile T* out = y + blockIdx.x;
  for (int i = 0; mode == 4 || (mode == 1 && i < 20000); ++i) *out = 0;
  if (mode == 3) out = nullptr;
  *out = (mode == 2 ? 3 : 2) * x[blockIdx.x];
}"""

# y = w x, through scratch, with w reversed by a set-up. TILES is in the entry.
GEMV = """
__global__ void pack(float* packed, const float* w) {
  packed[gridDim.x - 1 - blockIdx.x] = w[blockIdx.x];
}
template <bool PACKED, int TILES>
__global__ void gemv(float* y, const float* w, const float* x, float* sums, int k) {
  const int row = blockIdx.x, last = gridDim.x * k - 1;
  for (int i = 0; i < k; ++i) sums[row] += w[PACKED ? last - row * k - i : row * k + i] * x[i];
  y[row] = sums[row];
  sums[row] = 0;
}"""

GEMV_SWEEP = """
cache = "warm"
problem = { N = 4, K = 8 }
[buffers]
w = { type = "f32", shape = ["N", "K"] }
x = { type = "f32", count = "K" }
y = { type = "f32", count = "N", role = "out" }
sums = { type = "f32", count = "N", role = "scratch" }
packed = { type = "f32", count = "N * K" }
[reference]
source = "gemv.cu"
entry = "gemv<false, 0>"
grid = "N"
block = 1
args = ["y", "w", "x", "sums", "i32(K)"]
[kernel]
name = "gemv"
source = "gemv.cu"
params.UNUSED = [1, 2]
where = "K != 13"
grid = "N"
block = 1
"""


def write_gemv(packed=False):
    Path("gemv.cu").write_text(GEMV)
    launch = f"""entry = "gemv<{int(packed)}, {{N // 16}}>"
        args = ["y", "{"packed" if packed else "w"}", "x", "sums", "i32(K)"]\n"""
    setup = 'setup = { entry = "pack", grid = "N * K", block = 1, args = ["packed", "w"] }'
    Path("gemv.toml").write_text(GEMV_SWEEP + launch + (setup if packed else ""))
    return "gemv.toml"


def twice(modes=(0,), **keys):
    if not Path("twice.cu").exists():
        Path("twice.cu").write_text(TWICE)
    usual = {
        "source": "twice.cu",
        "entry": "twice<{ctype(x_type)}>",
        "params": {"MODE": modes},
        "buffers": {"x": ["N"], "y": kjit.out(like="x")},
        "grid": "N",
        "block": 1,
        "args": ["y", "x", "i32(MODE)"],
        "reference": lambda x: 2 * x,
        "cache": "warm",
    }
    return kjit.autotune(**usual | keys)
