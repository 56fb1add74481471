// The steps between two int4 GEMMs, which take fp8 activations with a scale for each row.
#include <cuda_bf16.h>
#include <cuda_fp8.h>

constexpr float largest_e4m3 = 448;

// Quantises each row of x. If GATED, a row holds the gate and then the up projection, and what is
// quantised is silu(gate) * up. Launch a block for each row, with 4 * width bytes of shared memory.
template <bool GATED>
__global__ void quantize(__nv_fp8_e4m3* codes, float* scales, const __nv_bfloat16* x, int width) {
  extern __shared__ float values[];
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();  // the next GEMM can fetch its weights meanwhile
  cudaGridDependencySynchronize();
#endif
  const __nv_bfloat16* row = x + size_t(blockIdx.x) * width * (GATED ? 2 : 1);
  float largest = 1e-12f;
#pragma unroll 4
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const float value = float(row[i]);
    values[i] = GATED ? value / (1 + __expf(-value)) * float(row[width + i]) : value;
    largest = fmaxf(largest, fabsf(values[i]));
  }
  __shared__ float warp_largest[32];
  for (int lanes = 16; lanes > 0; lanes /= 2)
    largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, lanes));
  if (threadIdx.x % 32 == 0) warp_largest[threadIdx.x / 32] = largest;
  __syncthreads();
  for (int warp = 0; warp < blockDim.x / 32; ++warp) largest = fmaxf(largest, warp_largest[warp]);

  const float scale = largest / largest_e4m3;
  if (threadIdx.x == 0) scales[blockIdx.x] = scale;
  for (int i = threadIdx.x; i < width; i += blockDim.x)
    codes[size_t(blockIdx.x) * width + i] = __nv_fp8_e4m3(values[i] / scale);
}
