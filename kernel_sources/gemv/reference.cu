#include <cuda_fp16.h>

// y = W x, a thread a row, in double precision.
__global__ void gemv_reference(float* y, const __half* w, const __half* x, int N, int K) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= N) return;
  double sum = 0;
  for (int k = 0; k < K; ++k)
    sum += double(__half2float(w[size_t(row) * K + k])) * __half2float(x[k]);
  y[row] = float(sum);
}
