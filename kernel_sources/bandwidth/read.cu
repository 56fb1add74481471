// Reads memory and does next to nothing with it: the floor for any kernel that reads as much.
#include "../common/pdl.cuh"

// folded  [threads in the grid]  the XOR of the words that each thread read
// data    [words] of 16 bytes
//
// LOADS is how many a thread has in flight. With `pdl`, all of `data` is read early.
template <int LOADS>
__global__ void read_all(unsigned* folded, const uint4* data, long long words) {
  const long long threads = 1LL * gridDim.x * blockDim.x;
  const long long thread = 1LL * blockIdx.x * blockDim.x + threadIdx.x;
  unsigned result = 0;
  let_next_kernel_start();
  for (long long first = thread; first < words; first += LOADS * threads) {
    uint4 loaded[LOADS] = {};
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
      if (first + i * threads < words) loaded[i] = data[first + i * threads];
    }
#pragma unroll
    for (const uint4& word : loaded) result ^= word.x ^ word.y ^ word.z ^ word.w;
  }
  wait_for_previous_kernel();
  folded[thread] = result;
}

__global__ void read_reference(unsigned* folded, const unsigned* data, long long words) {
  const long long threads = 1LL * gridDim.x * blockDim.x;
  const long long thread = 1LL * blockIdx.x * blockDim.x + threadIdx.x;
  unsigned result = 0;
  for (long long word = thread; word < words; word += threads) {
    for (int part = 0; part < 4; ++part) result ^= data[4 * word + part];
  }
  folded[thread] = result;
}
