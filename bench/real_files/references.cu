#include <cuda_bf16.h>
#include <cuda_fp16.h>

__global__ void gemm(half* d, const half* a, const half* b, int n, int k) {
  const size_t row = blockIdx.y;
  const size_t column = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int i = 0; i < k; ++i) sum += float(a[row * k + i]) * float(b[column * k + i]);
  d[row * n + column] = sum;
}

// Rounds after each operation, as at::BFloat16 does.
__global__ void bias_leaky_relu(nv_bfloat16* y, const nv_bfloat16* x, const nv_bfloat16* bias,
                                int pixels, int channels) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const nv_bfloat16 sum = x[i] + bias[i / pixels % channels];
  y[i] = (float(sum) > 0 ? sum : sum * nv_bfloat16(0.25f)) * nv_bfloat16(1.5f);
}
