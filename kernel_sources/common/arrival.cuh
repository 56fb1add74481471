#pragma once

#include "warp.cuh"

// Counts up to `limit` and wraps to zero. It publishes what this block wrote, and takes in what the
// blocks before it did.
__device__ inline unsigned count_arrival(unsigned* counter, unsigned limit) {
  unsigned before;
#if __CUDA_ARCH__ >= 700
  asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;"
               : "=r"(before)
               : "l"(counter), "r"(limit)
               : "memory");
#else
  __threadfence();
  before = atomicInc(counter, limit);
  __threadfence();
#endif
  return before;
}

// True in every thread of the last of `blocks` to get here, which then sees what the others wrote.
// It leaves the counter at zero for the next launch.
__device__ inline bool is_last_to_arrive(unsigned* counter, unsigned blocks) {
  __syncthreads();
  return __syncthreads_or(threadIdx.x == 0 && count_arrival(counter, blocks - 1) == blocks - 1);
}

// The same for one warp of each block.
__device__ inline bool is_last_warp_to_arrive(unsigned* counter, unsigned warps) {
  __syncwarp();
  const bool is_last =
      threadIdx.x % wave_lanes == 0 && count_arrival(counter, warps - 1) == warps - 1;
  __syncwarp();
  return __any_sync(whole_wave, is_last);
}

// For a warp that has yet to arrive. If all the others have, it is the last, and need not.
__device__ inline bool have_others_arrived(unsigned* counter, unsigned others) {
  bool have = false;
  if (threadIdx.x % wave_lanes == 0) {
#if __CUDA_ARCH__ >= 700
    unsigned before;
    asm volatile("atom.acquire.gpu.cas.b32 %0, [%1], %2, 0;"
                 : "=r"(before)
                 : "l"(counter), "r"(others)
                 : "memory");
    have = before == others;
#else
    have = atomicCAS(counter, others, 0) == others;
    __threadfence();
#endif
  }
  __syncwarp();
  return __any_sync(whole_wave, have);
}
