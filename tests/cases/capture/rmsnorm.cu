#include <cuda_bf16.h>

template <class T, int THREADS>
__global__ void rmsnorm(T* y, const T* x, const T* w, int width, float epsilon) {
  __shared__ float sums[THREADS / 32];
  x += blockIdx.x * width;
  y += blockIdx.x * width;
  float sum = 0;
  for (int i = threadIdx.x; i < width; i += THREADS) sum += float(x[i]) * float(x[i]);
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0u, sum, lanes);
  sums[threadIdx.x / 32] = sum;
  __syncthreads();
  sum = 0;
  for (const float part : sums) sum += part;
  const float scale = rsqrtf(sum / width + epsilon);
  for (int i = threadIdx.x; i < width; i += THREADS) y[i] = float(x[i]) * scale * float(w[i]);
}

void run_rmsnorm(long y, long x, long w, int rows, int width) {
  using T = __nv_bfloat16;
  rmsnorm<T, 64><<<rows, 64>>>((T*)y, (T*)x, (T*)w, width, 1e-6f);
}
