// C = A W' for fp8 activations and quantised weights: one main loop for every format and engine.
#include <cuda_bf16.h>

#include "../common/arrival.cuh"
#include "engines.cuh"
#include "formats.cuh"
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

// Adds up the slices of a split K, in their order, in the last block to finish. It is false in the
// others. Partials lie as the threads hold them, so that every access is coalesced.
template <int KS, int THREADS, int COUNT>
__device__ bool join_slices(float (&sums)[COUNT], float4* partials, unsigned* arrivals,
                            int row_count) {
  constexpr int quads = COUNT / 4;
  const int tile = blockIdx.y * gridDim.x + blockIdx.x;
  float4* own = partials + size_t(tile) * KS * quads * THREADS + threadIdx.x;
  const auto matters = [&](int quad) {
    return quad / 2 * fragment_rows + Place::row_of_sum(threadIdx.x % warp_lanes, quad % 2 * 4) <
           row_count;
  };
#pragma unroll
  for (int quad = 0; quad < quads; ++quad) {
    const float* four = sums + 4 * quad;
    if (matters(quad))
      own[(blockIdx.z * quads + quad) * THREADS] = make_float4(four[0], four[1], four[2], four[3]);
  }
  if (!is_last_to_arrive(arrivals + tile, KS)) return false;
#pragma unroll
  for (float& sum : sums) sum = 0;
#pragma unroll
  for (int slice = 0; slice < KS; ++slice) {
#pragma unroll
    for (int quad = 0; quad < quads; ++quad) {
      const float4 part =
          matters(quad) ? own[(slice * quads + quad) * THREADS] : make_float4(0, 0, 0, 0);
#pragma unroll
      for (int i = 0; i < 4; ++i) sums[4 * quad + i] += (&part.x)[i];
    }
  }
  return true;
}

// `tile` points at the first of a warp's outputs, which has `columns` to its right.
template <int COUNT>
__device__ void store(__nv_bfloat16* tile, const float (&sums)[COUNT], const float* row_scales,
                      int row_count, int columns, int N) {
  constexpr bool has_pairs = Place::slot_of_sum(2) == 1;  // sums i and i + 2 are neighbours
  const int lane = threadIdx.x % warp_lanes;
  const int column = Place::column(lane, 0);
  if (column >= columns) return;
#pragma unroll
  for (int i = 0; i < COUNT; ++i) {
    const int row = i / fragment_sums * fragment_rows + Place::row_of_sum(lane, i % fragment_sums);
    if (Place::slot_of_sum(i) == 1 || row >= row_count) continue;
    __nv_bfloat16* to = tile + (row * N + column);
    const __nv_bfloat162 pair = __floats2bfloat162_rn(
        sums[i] * row_scales[row], has_pairs ? sums[i ^ 2] * row_scales[row] : 0);
    if (has_pairs && N % 2 == 0) {
      *reinterpret_cast<__nv_bfloat162*>(to) = pair;
    } else {
      to[0] = pair.x;
      if (has_pairs && column + 1 < columns) to[1] = pair.y;
    }
  }
}

// DWN     warps a block, each with 16 columns; on Hopper a multiple of 4 uses wgmma
// KS      slices of K, one for each block along the grid's z
// TM      16-row fragments a block
// DEPTH   of K staged a round: 128, 256 or 512
// STAGES  rounds in shared memory, from 2 to 16
//
// C           [M, N]
// A           [M, K] e4m3, with K a multiple of 16
// row_scales  [M]
// packed      from `repack`
// partials    [blocks, 16 * TM, 16 * DWN]  unused where KS is 1
// arrivals    [blocks / KS]                zero before and after; unused where KS is 1
//
// Launch with grid (ceil(M / (16 * TM)), ceil(N / (16 * DWN)), KS), 32 * DWN threads, and a
// `Staging` of shared memory.
template <class Format, int DWN, int KS, int TM, int DEPTH, int STAGES>
__global__ void __launch_bounds__(DWN* warp_lanes, 1)
    gemm(__nv_bfloat16* C, const unsigned char* A, const float* row_scales,
         const typename Format::Record* packed, float4* partials, unsigned* arrivals, int M, int N,
         int K) {
  static_assert(DEPTH % group_depth == 0);
  constexpr int round_groups = DEPTH / group_depth;
  using Shared = Staging<typename Format::Record, DWN, TM, round_groups, STAGES>;
  using Multiplier = Engine<Format::is_e5m2, TM, DWN % 4 == 0>;
  extern __shared__ __align__(1024) unsigned char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  const int lane = threadIdx.x % warp_lanes;
  const int warp = threadIdx.x / warp_lanes;
  const int tiles = ceil_div(N, tile_columns);
  const int first_tile = blockIdx.y * DWN;
  const int first_row = blockIdx.x * Shared::rows;
  const int row_count = min(M - first_row, Shared::rows);
  const int first_group = ceil_div(K, group_depth) * blockIdx.z / KS;
  const int end_group = ceil_div(K, group_depth) * (blockIdx.z + 1) / KS;

  const auto fetch_round = [&](int stage, int group) {
    if (group < end_group) {
      shared.fetch_records(stage, packed + (group * tiles + first_tile), tiles,
                           min(end_group - group, round_groups), min(tiles - first_tile, DWN));
      shared.fetch_activations(stage, A + size_t(first_row) * K + group * group_depth, K, row_count,
                               K - group * group_depth);
    }
    commit_copies();
  };
  shared.open();
#pragma unroll 1
  for (int stage = 0; stage < STAGES - 1; ++stage)
    fetch_round(stage, first_group + stage * round_groups);
#pragma unroll 1
  for (int row = threadIdx.x; row < row_count; row += DWN * warp_lanes)
    shared.row_scales[row] = row_scales[first_row + row] * Format::unit;

  float sums[TM * fragment_sums] = {};
  float products[TM * fragment_sums] = {};
  for (int group = first_group, stage = 0, lap = 0; group < end_group; group += round_groups) {
    wait_for_copies<STAGES - 2>();
    Multiplier::publish();
    __syncthreads();
    fetch_round((stage == 0 ? STAGES : stage) - 1, group + (STAGES - 1) * round_groups);
    shared.await_records(stage, lap);

    // While the tensor cores work on one group, the warp decodes the next.
    Weights weights[2];
    Format::decode(weights[0], shared.records[stage][0][warp], lane);
#pragma unroll
    for (int i = 0; i < round_groups; ++i) {
      if (i > 0 && group + i >= end_group) break;
      Multiplier::start(products, weights[i % 2], shared.activations[stage][i]);
      if (i + 1 < round_groups) {
        Format::decode(weights[(i + 1) % 2], shared.records[stage][i + 1][warp], lane);
        Multiplier::settle(weights[(i + 1) % 2]);
      }
      Multiplier::finish(products, weights[i % 2]);
#pragma unroll
      for (int j = 0; j < TM * fragment_sums; ++j)
        sums[j] = fmaf(products[j], weights[i % 2].scales[Place::slot_of_sum(j)], sums[j]);
    }
    if (++stage == STAGES) stage = 0, ++lap;
  }

  if constexpr (KS > 1) {
    if (!join_slices<KS, DWN * warp_lanes>(sums, partials, arrivals, row_count)) return;
  }
  const int column = (first_tile + warp) * tile_columns;
  store(C + size_t(first_row) * N + column, sums, shared.row_scales, row_count, N - column, N);
}
