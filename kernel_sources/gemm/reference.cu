#include <cuda_fp16.h>

// A thread for each output.
__global__ void reference(__half* C, const __half* A, const __half* B, int M, int N, int K) {
  const size_t m = blockIdx.y * blockDim.y + threadIdx.y;
  const size_t n = blockIdx.x * blockDim.x + threadIdx.x;
  if (m >= M || n >= N) return;
  float sum = 0;
  for (int k = 0; k < K; ++k) sum += __half2float(A[m * K + k]) * __half2float(B[n * K + k]);
  C[m * N + n] = __float2half(sum);
}
