// Lasts as long as it is told to, by the GPU's own clock.
__global__ void spin(long long nanoseconds) {
  const auto now = [] {
    long long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
  };
  for (const long long end = now() + nanoseconds; now() < end;) {
  }
}
