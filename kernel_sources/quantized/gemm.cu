// C = A W' for fp8 activations and quantised weights: one main loop for every format and engine.
#include <cuda_bf16.h>

#include "engines.cuh"
#include "formats.cuh"
#include "split_k.cuh"
#include "staging.cuh"

// packed  [ceil(K / 128), ceil(N / 16)] records
// codes, scales  in the format's plain layout
//
// Launch with grid (ceil(N / 16), ceil(K / 128)) and 32 threads, compiled for the same device as
// the GEMM: the order within a record follows the engine.
template <class Format>
__global__ void repack(typename Format::Record* packed, const unsigned* codes, const void* scales,
                       int N, int K) {
  Format::pack(packed[size_t(blockIdx.y) * gridDim.x + blockIdx.x],
               {codes, scales, N, K, int(blockIdx.x), int(blockIdx.y)}, threadIdx.x);
}

// One instruction. As a branch, with its address worked out inside, it is ten.
__device__ inline void store_if(bool wanted, __nv_bfloat16* to, int offset, __nv_bfloat162 pair) {
#ifdef __CUDA_ARCH__
  asm volatile(
      "{ .reg .pred wanted; .reg .u64 place; setp.ne.b32 wanted, %0, 0; mad.wide.s32 place, %2, 2, "
      "%1; @wanted st.global.b32 [place], %3; }" ::"r"(int(wanted)),
      "l"(to), "r"(offset), "r"(reinterpret_cast<const unsigned&>(pair)));
#else
  if (wanted) *reinterpret_cast<__nv_bfloat162*>(to + offset) = pair;
#endif
}

// `to` is the lane's first column in the block's first row, from which `columns` remain.
template <int COUNT>
__device__ void store(__nv_bfloat16* to, const float (&sums)[COUNT], const float* row_scales,
                      int rows, int columns, int N) {
  const int lane = threadIdx.x % warp_lanes;
  if (columns <= 0) return;
  if (Place::slot_of_sum(2) == 1 && N % 2 == 0) {  // sums i and i + 2 are an aligned pair
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
      if (Place::slot_of_sum(i) == 1) continue;
      const int row = Place::row_of_sum(lane, i);
      store_if(row < rows, to, row * N,
               __floats2bfloat162_rn(sums[i] * row_scales[row], sums[i ^ 2] * row_scales[row]));
    }
    return;
  }
#pragma unroll
  for (int i = 0; i < COUNT; ++i) {
    const int row = Place::row_of_sum(lane, i);
    if (row < rows && Place::slot_of_sum(i) < columns)
      to[row * N + Place::slot_of_sum(i)] = __float2bfloat16(sums[i] * row_scales[row]);
  }
}

// DWN      warps a block that multiply, each with 16 columns; on Hopper a multiple of 4 uses wgmma
// KS       slices of K, one for each block along the grid's z
// TM       16-row fragments a block
// DEPTH    of K staged a round, a multiple of 128
// STAGES   rounds in shared memory, from 2 to 16
// CLUSTER  the slices are a cluster, and are added up in shared memory
//
// C           [M, N]
// A           [M, K] e4m3, with K a multiple of 16; from sm_90 on, as a tensor map
// row_scales  [M]
// packed      from `repack`
// partials    [blocks, 16 * TM, 16 * DWN]  unused where KS is 1, or with CLUSTER
// arrivals    [blocks / KS]                likewise; zero before and after
//
// The grid is (ceil(M / (16 * TM)), ceil(N / (16 * DWN)), KS). common.toml has the rest of the
// launch.
template <class Format, int DWN, int KS, int TM, int DEPTH, int STAGES, bool CLUSTER = false>
__global__ void __launch_bounds__((DWN + feeder_warps) * warp_lanes, 1)
    gemm(__nv_bfloat16* C, const __grid_constant__ Activations A, const float* row_scales,
         const typename Format::Record* packed, float4* partials, unsigned* arrivals, int M, int N,
         int K) {
  static_assert(DEPTH % group_depth == 0 && (KS > 1 || !CLUSTER));
  using Record = typename Format::Record;
  constexpr int round_groups = DEPTH / group_depth;
  constexpr int block_rows = TM * fragment_rows;
  struct Shared {
    Staging<Record, DWN, TM, round_groups, STAGES> staging;
    alignas(16) float row_scales[block_rows];
    Slices<DWN, KS, TM, CLUSTER> slices;
  };
  extern __shared__ __align__(1024) unsigned char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  const int lane = threadIdx.x % warp_lanes;
  const int warp = warp_in_block();
  const int tiles = (N + tile_columns - 1u) / tile_columns;
  const unsigned groups = (K + group_depth - 1u) / group_depth;
  const int first_tile = blockIdx.y * DWN;
  const int first_row = blockIdx.x * block_rows;
  const Share<Record> share{A,
                            K,
                            first_row,
                            min(M - first_row, block_rows),
                            packed + first_tile,
                            tiles,
                            min(tiles - first_tile, DWN),
                            int(groups * blockIdx.z / KS),
                            int(groups * (blockIdx.z + 1) / KS)};

#if __CUDA_ARCH__ >= 900
  if (warp == DWN && elect_one()) {
    shared.slices.open();
    shared.staging.open(share);
  }
  __syncthreads();
  shared.slices.announce();
  if (warp == DWN) {
    if (elect_one()) shared.staging.feed(share);
    return;
  }
#endif
#pragma unroll 1
  for (int row = threadIdx.x; row < share.rows; row += DWN * warp_lanes)
    shared.row_scales[row] = row_scales[first_row + row] * Format::unit;

  float sums[TM * fragment_sums] = {};
  shared.staging.for_each_round(share, [&](int stage, int groups_left) {
#pragma unroll
    for (int i = 0; i < round_groups && (i == 0 || i < groups_left); ++i) {
      Weights weights;
      float products[TM * fragment_sums];
      Format::decode(weights, shared.staging.records[stage][i][warp], lane);
      Engine<Format::is_e5m2, TM, DWN % 4 == 0>::multiply(products, weights,
                                                          shared.staging.activations[stage][i]);
#pragma unroll
      for (int j = 0; j < TM * fragment_sums; ++j)
        sums[j] = fmaf(products[j], weights.scales[Place::slot_of_sum(j)], sums[j]);
    }
  });

  if (KS > 1 && !shared.slices.join(sums, partials, arrivals, share.rows)) return;
  const int column = (first_tile + warp) * tile_columns + Place::column(lane, 0);
  store(C + size_t(first_row) * N + column, sums, shared.row_scales, share.rows, N - column, N);
}
