// C = A W' for fp8 activations with a scale for each row, and weights of any format.
#include "formats.cuh"
#include "int4.cuh"
#include "main_loop.cuh"

// packed  [ceil(K / 128), ceil(N / 16)] records
// codes, scales  in the format's plain layout
//
// Launch with grid (ceil(N / 16), ceil(K / 128)) and one warp, compiled for the same device as
// the GEMM: the order within a record may follow the engine.
template <class Format>
__global__ void repack(typename Format::Record* packed, const unsigned* codes, const void* scales,
                       int N, int K) {
  Format::pack(packed[size_t(blockIdx.y) * gridDim.x + blockIdx.x],
               {codes, scales, N, K, int(blockIdx.x), int(blockIdx.y)}, threadIdx.x);
  __threadfence();  // a GEMM right behind this kernel reads `packed` without waiting for it
}

// MainLoop describes the parameters. A block has TM fragments of 16 rows, unless BM says otherwise.
template <class Format, int DWN, int KS, int TM, int DEPTH, int STAGES, bool CLUSTER = false,
          int FEEDERS = 1, int BM = TM* fragment_rows>
__global__ void __launch_bounds__((DWN + has_feeder * FEEDERS) * wave_lanes, min_occupancy)
    gemm(__nv_bfloat16* C, const __grid_constant__ Activations A, const float* row_scales,
         const typename Format::Record* packed, float4* partials, unsigned* arrivals, int M, int N,
         int K) {
  using Loop = MainLoop<Format, DWN, KS, BM, DEPTH, STAGES, CLUSTER, FEEDERS>;
  Loop::template run<__nv_bfloat16>(C, A, row_scales, packed, nullptr, partials, arrivals, M, N, K);
}
