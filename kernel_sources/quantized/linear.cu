// y = x W' + bias for int4 weights: the kernels of kjit.nn.Int4Linear. T is f16 or bf16.
#include "int4.cuh"
#include "main_loop.cuh"

// As `repack` in gemm.cu. `zeros` is shaped like `scales`, or null for a format that has none.
template <class Format>
__global__ void pack(typename Format::Record* packed, const unsigned* codes, const __half* scales,
                     const unsigned char* zeros, int N, int K) {
  Format::pack(packed[size_t(blockIdx.y) * gridDim.x + blockIdx.x],
               {codes, scales, N, K, int(blockIdx.x), int(blockIdx.y), zeros}, threadIdx.x);
  __threadfence();
}

// Rounds each row of x[M, K] to e4m3, with a scale that makes its largest magnitude 448. Launch a
// block for each row.
template <class T, int THREADS>
__global__ void __launch_bounds__(THREADS)
    quantize(__nv_fp8_e4m3* codes, float* row_scales, const T* x, int K) {
  struct alignas(16) Eight {
    T values[8];
  };
  wait_for_previous_kernel();
  let_next_kernel_start();
  const Eight* row = reinterpret_cast<const Eight*>(x + size_t(blockIdx.x) * K);
  float largest = 0x1p-100f;
  for (int i = threadIdx.x; i < K / 8; i += THREADS) {
    const Eight eight = row[i];
    for (const T value : eight.values) largest = fmaxf(largest, fabsf(float(value)));
  }
  __shared__ float of_warps[THREADS / wave_lanes];
  for (int mask = wave_lanes / 2; mask > 0; mask /= 2)
    largest = fmaxf(largest, __shfl_xor_sync(whole_wave, largest, mask));
  if (threadIdx.x % wave_lanes == 0) of_warps[threadIdx.x / wave_lanes] = largest;
  __syncthreads();
  for (const float other : of_warps) largest = fmaxf(largest, other);

  if (threadIdx.x == 0) row_scales[blockIdx.x] = largest / 448;
  const float factor = 448 / largest;
  for (int i = threadIdx.x; i < K / 8; i += THREADS) {
    const Eight eight = row[i];
    alignas(8) __nv_fp8_e4m3 rounded[8];
    for (int j = 0; j < 8; ++j) rounded[j] = __nv_fp8_e4m3(float(eight.values[j]) * factor);
    reinterpret_cast<uint2*>(codes + size_t(blockIdx.x) * K)[i] =
        reinterpret_cast<const uint2&>(rounded);
  }
}

// MainLoop describes the parameters. For fp8, `x` and `row_scales` are from `quantize`.
template <class T, class Format, int DWN, int KS, int BM, int DEPTH, int STAGES, bool CLUSTER,
          int FEEDERS, bool WGMMA>
__global__ void __launch_bounds__((DWN + has_feeder * FEEDERS) * wave_lanes, min_occupancy)
    linear(T* y, const __grid_constant__ Activations x, const float* row_scales,
           const typename Format::Record* packed, const T* bias, float4* partials,
           unsigned* arrivals, int M, int N, int K) {
  MainLoop<Format, DWN, KS, BM, DEPTH, STAGES, CLUSTER, FEEDERS, WGMMA>::run(
      y, x, row_scales, packed, bias, partials, arrivals, M, N, K);
}
