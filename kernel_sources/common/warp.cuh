#pragma once

// On a device with wider wavefronts, a warp here is half of one.
constexpr int warp_lanes = 32;

// The sum over a warp, in every lane.
__device__ inline float warp_sum(float value) {
#pragma unroll
  for (int step = warp_lanes / 2; step > 0; step /= 2) value += __shfl_xor_sync(~0u, value, step);
  return value;
}

__device__ constexpr int ceil_div(int a, int b) { return (a + b - 1) / b; }
