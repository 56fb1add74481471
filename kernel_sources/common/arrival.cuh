#pragma once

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
