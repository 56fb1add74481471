#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <class T, int VEC>
struct alignas(sizeof(T) * VEC) Pack {
  T values[VEC];
};

// y = x / sqrt(mean(x * x) + eps) * w, with a block for each row. VEC must divide the width.
template <class T, int VEC, int BLOCK, int UNROLL = 1>
__global__ void __launch_bounds__(BLOCK)
    rmsnorm(T* y, const T* x, const T* w, int width, float eps) {
  using Vector = Pack<T, VEC>;
  const Vector* row = reinterpret_cast<const Vector*>(x + size_t(blockIdx.x) * width);
  const int vectors = width / VEC;

  float squares = 0;
#pragma unroll UNROLL
  for (int i = threadIdx.x; i < vectors; i += BLOCK) {
    const Vector loaded = row[i];
    for (const T value : loaded.values) squares += float(value) * float(value);
  }
  __shared__ float warp_sums[BLOCK / 32];
  for (int lanes = 16; lanes > 0; lanes /= 2) squares += __shfl_xor_sync(~0u, squares, lanes);
  if (threadIdx.x % 32 == 0) warp_sums[threadIdx.x / 32] = squares;
  __syncthreads();
  float total = 0;
  for (int warp = 0; warp < BLOCK / 32; ++warp) total += warp_sums[warp];
  const float scale = rsqrtf(total / width + eps);

#pragma unroll UNROLL
  for (int i = threadIdx.x; i < vectors; i += BLOCK) {
    Vector result = row[i];
    const Vector weights = reinterpret_cast<const Vector*>(w)[i];
    for (int j = 0; j < VEC; ++j)
      result.values[j] = T(float(result.values[j]) * scale * float(weights.values[j]));
    reinterpret_cast<Vector*>(y + size_t(blockIdx.x) * width)[i] = result;
  }
}
