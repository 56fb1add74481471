// y = W x for a row-major fp16 matrix, accumulating in f32. Portable: cuda, hip and host.
#include <cuda_fp16.h>

#include "../common/arrival.cuh"
#include "../common/warp.cuh"

// Sixteen bytes, the widest load.
using Chunk = uint4;
constexpr int chunk_halves = 8;

__device__ inline float dot(const Chunk& a, const Chunk& b) {
  float sum = 0;
#pragma unroll
  for (int i = 0; i < chunk_halves / 2; ++i) {
    const float2 u = __half22float2(reinterpret_cast<const __half2*>(&a)[i]);
    const float2 v = __half22float2(reinterpret_cast<const __half2*>(&b)[i]);
    sum += u.x * v.x + u.y * v.y;
  }
  return sum;
}

// DWN    warps a block
// KS     slices of K, one for each block along the grid's z
// TILE   rows a warp, which share each load of x
//
// y         [N]
// w         [N, K], with K a multiple of 8
// x         [K]
// partials  [KS, N]                    unused where KS is 1
// arrivals  [ceil(N / (DWN * TILE))]   zero before and after; unused where KS is 1
//
// Launch with grid (ceil(N / (DWN * TILE)), 1, KS) and 32 * DWN threads. The slices are added in a
// fixed order, so the result is the same every time.
template <int DWN, int KS, int TILE>
__global__ void __launch_bounds__(DWN* warp_lanes, 1)
    gemv(float* y, const __half* w, const __half* x, float* partials, unsigned* arrivals, int N,
         int K) {
  const int lane = threadIdx.x % warp_lanes;
  const int block_row = blockIdx.x * DWN * TILE;
  const int warp_row = block_row + threadIdx.x / warp_lanes * TILE;
  const int chunks = K / chunk_halves;
  const int slice = (chunks + KS - 1) / KS;
  const int begin = blockIdx.z * slice;
  const int end = min(begin + slice, chunks);

  constexpr int in_flight = 8 / TILE > 1 ? 8 / TILE : 1;  // chunks of each row
  float sums[TILE] = {};
  for (int first = begin + lane; first < end; first += in_flight * warp_lanes) {
    // All the loads come before the first use, so that their latencies overlap.
    Chunk xs[in_flight] = {};
    Chunk ws[in_flight][TILE] = {};
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      const int chunk = first + i * warp_lanes;
      if (chunk >= end) continue;
      xs[i] = reinterpret_cast<const Chunk*>(x)[chunk];
#pragma unroll
      for (int r = 0; r < TILE; ++r) {
        const size_t row = min(warp_row + r, N - 1);  // rows past the end repeat the last
        ws[i][r] = reinterpret_cast<const Chunk*>(w)[row * chunks + chunk];
      }
    }
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
#pragma unroll
      for (int r = 0; r < TILE; ++r) sums[r] += dot(ws[i][r], xs[i]);
    }
  }

  float* out = KS == 1 ? y : partials + size_t(blockIdx.z) * N;
#pragma unroll
  for (int r = 0; r < TILE; ++r) {
    const float sum = warp_sum(sums[r]);
    if (lane == 0 && warp_row + r < N) out[warp_row + r] = sum;
  }

  if constexpr (KS > 1) {
    if (!is_last_to_arrive(arrivals + blockIdx.x, KS)) return;
    const int row = block_row + threadIdx.x;
    if (threadIdx.x >= DWN * TILE || row >= N) return;
    const volatile float* theirs = partials + row;
    float total = 0;
#pragma unroll
    for (int part = 0; part < KS; ++part) total += theirs[size_t(part) * N];
    y[row] = total;
  }
}
