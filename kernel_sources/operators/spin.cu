// A kernel of known duration, with which `kjit smoke` checks the timer.

// A counter whose rate does not depend on the core's clock. It counts nanoseconds, except on AMD
// GPUs, where the rate is hipDeviceAttributeWallClockRate.
#if defined(__AMDGCN__)
__device__ long long ticks_now() { return wall_clock64(); }
#elif defined(__CUDA_ARCH__)
__device__ long long ticks_now() {
  long long ticks;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ticks));
  return ticks;
}
#else
#include <time.h>
__device__ long long ticks_now() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}
#endif

extern "C" __global__ void spin(long long ticks) {
  for (const long long end = ticks_now() + ticks; ticks_now() < end;) {
  }
}
