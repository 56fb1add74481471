#pragma once

// On a device with wider wavefronts, a warp here is half of one.
constexpr int warp_lanes = 32;

// The sum over a warp, in every lane.
__device__ inline float warp_sum(float value) {
#pragma unroll
  for (int step = warp_lanes / 2; step > 0; step /= 2) value += __shfl_xor_sync(~0u, value, step);
  return value;
}

// Its place in the block. The shuffle tells NVIDIA's compiler that the lanes agree, so that what
// follows from it can stay in uniform registers.
__device__ inline int warp_in_block() {
#ifdef __CUDA_ARCH__
  return __shfl_sync(~0u, threadIdx.x / warp_lanes, 0);
#else
  return threadIdx.x / warp_lanes;
#endif
}

__device__ constexpr int ceil_div(int a, int b) { return (a + b - 1) / b; }
