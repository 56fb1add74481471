// The plain layouts, by their definitions. It shares no decoding with the kernels that it checks.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "../common/warp.cuh"

// Eight to a word, the first in the lowest bits.
__device__ inline int nibble(const void* codes, size_t index) {
  return static_cast<const unsigned*>(codes)[index / 8] >> index % 8 * 4 & 15;
}

// codes [N, K] nibbles; scales [N, ceil(K / 128)] fp16
struct Int4 {
  __device__ static float weight(const void* codes, const void* scales, size_t n, int k, int K) {
    const __half scale = static_cast<const __half*>(scales)[n * ceil_div(K, 128) + k / 128];
    return (nibble(codes, n * K + k) - 8) * __half2float(scale);
  }
};

// codes [N, K] nibbles of e2m1; scales [N, ceil(K / 32)] E8M0
struct Mxfp4 {
  __device__ static float weight(const void* codes, const void* scales, size_t n, int k, int K) {
    const int code = nibble(codes, n * K + k);
    const int exponent = code >> 1 & 3;
    const float fraction = (code & 1) * 0.5f;
    const float magnitude = exponent == 0 ? fraction : (1 + fraction) * (1 << (exponent - 1));
    const int scale = static_cast<const unsigned char*>(scales)[n * ceil_div(K, 32) + k / 32];
    return ldexpf(code & 8 ? -magnitude : magnitude, scale - 127);
  }
};

// codes [ceil(N / 16), K / 16] streams of 8 * BITS words, lowest bit first. The window of a tile's
// column n and depth k starts at bit (16 * n + k) * BITS.
template <int BITS>
struct Trellis {
  __device__ static float weight(const void* codes, const void*, size_t n, int k, int K) {
    constexpr int words = 8 * BITS;
    const unsigned* stream =
        static_cast<const unsigned*>(codes) + (n / 16 * (K / 16) + k / 16) * words;
    const int bit = (n % 16 * 16 + k % 16) * BITS;
    const unsigned long long next = stream[(bit / 32 + 1) % words];
    const unsigned state = (next << 32 | stream[bit / 32]) >> bit % 32 & 0xffff;
    const unsigned v = (state * 0xcbac1fed & 0x8fff8fff) ^ 0x3b603b60;
    const __half sum = __hadd(__ushort_as_half(v & 0xffff), __ushort_as_half(v >> 16));
    return float(__nv_fp8_e4m3(__half2float(sum)));
  }
};

// codes [N, K] e4m3, as a library takes them
struct Fp8 {
  __device__ static float weight(const void* codes, const void*, size_t n, int k, int K) {
    return float(static_cast<const __nv_fp8_e4m3*>(codes)[n * K + k]);
  }
};

// A warp for each output: launch with grid (N, M) and 32 threads. `row_scales` may be null.
template <class Format>
__global__ void reference(__nv_bfloat16* C, const __nv_fp8_e4m3* A, const float* row_scales,
                          const void* codes, const void* scales, int N, int K) {
  const size_t n = blockIdx.x;
  const size_t m = blockIdx.y;
  float sum = 0;
  for (int k = threadIdx.x; k < K; k += warp_lanes)
    sum += float(A[m * K + k]) * Format::weight(codes, scales, n, k, K);
  sum = warp_sum(sum);
  if (threadIdx.x == 0) C[m * N + n] = __float2bfloat16(row_scales ? sum * row_scales[m] : sum);
}

// For linear.toml, in blocks of one column and up to 16 rows: launch with grid (N, ceil(M / 16))
// and 32 threads. `zeros` and `bias` may be null. `A` is x, or with `row_scales` what `round_rows`
// gave.
template <class T, class Activation>
__global__ void linear_reference(T* y, const Activation* A, const float* row_scales,
                                 const unsigned* codes, const __half* scales,
                                 const unsigned char* zeros, const T* bias, int M, int N, int K,
                                 int group) {
  const size_t n = blockIdx.x, first = 16 * blockIdx.y;
  float sums[16] = {};
  for (int k = threadIdx.x; k < K; k += warp_lanes) {
    const size_t shared = n * ceil_div(K, group) + k / group;
    const float weight =
        (nibble(codes, n * K + k) - (zeros ? zeros[shared] : 8)) * __half2float(scales[shared]);
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      if (first + i < M) sums[i] += float(A[(first + i) * K + k]) * weight;
    }
  }
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    if (first + i >= M) break;
    const float sum = warp_sum(sums[i]) * (row_scales ? row_scales[first + i] : 1);
    if (threadIdx.x == 0) y[(first + i) * N + n] = T(bias ? sum + float(bias[n]) : sum);
  }
}

// A thread for each row of x.
template <class T>
__global__ void round_rows(__nv_fp8_e4m3* A, float* row_scales, const T* x, int M, int K) {
  const size_t m = blockIdx.x * blockDim.x + threadIdx.x;
  if (m >= M) return;
  float largest = 0x1p-100f;
  for (int k = 0; k < K; ++k) largest = fmaxf(largest, fabsf(float(x[m * K + k])));
  row_scales[m] = largest / 448;
  for (int k = 0; k < K; ++k) A[m * K + k] = __nv_fp8_e4m3(float(x[m * K + k]) * (448 / largest));
}
