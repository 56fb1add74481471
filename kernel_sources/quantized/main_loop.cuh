#pragma once

// C = A W' for quantised weights: one main loop for every format and engine.

#include "engines.cuh"
#include "split_k.cuh"
#include "staging.cuh"
#include "store.cuh"

// DWN      warps a block that multiply, each with 16 columns
// KS       slices of K, one for each block along the grid's z; or 0 for stream-K
// BM       rows a block: a multiple of 16, or on NVIDIA 8
// DEPTH    of K staged a round, a multiple of 128
// STAGES   rounds in shared memory, from 2 to 16; on AMD, 1 or 2 are enough
// CLUSTER  the slices are a cluster, and are added up in shared memory
// FEEDERS  more warps, from sm_90 on: 1, or with DWN of 8 or 12, 4 that give away their registers
// WGMMA    Hopper uses wgmma and not mma.sync, if DWN is a multiple of 4
//
// The grid is (ceil(M / BM), ceil(N / (16 * DWN)), KS), or for stream-K any number of blocks that
// leaves none idle. tiling.toml has the rest of the launch.
template <class Format, int DWN, int KS, int BM, int DEPTH, int STAGES, bool CLUSTER, int FEEDERS,
          bool WGMMA = true>
struct MainLoop {
  static_assert(DEPTH % group_depth == 0 && (KS > 1 || !CLUSTER));
  static_assert(FEEDERS == 1 || (FEEDERS == 4 && (DWN == 8 || DWN == 12)));

  using Record = typename Format::Record;
  using Decoded = typename Format::Decoded;
  using Multiplier = Engine<Decoded::type, BM, DWN % 4 == 0 && WGMMA>;
  static constexpr int width = width_of<Decoded::type>;
  static constexpr int round_groups = DEPTH / group_depth;

  struct Shared {
    Staging<Record, width, DWN, BM, round_groups, STAGES> staging;
    Slices<DWN, KS, BM, CLUSTER> slices;
  };

  // Adds GROUPS groups to a warp's sums. While the tensor cores multiply one part, the warp scales
  // the products of the one before, and decodes the next. That takes registers for two.
  template <int GROUPS>
  __device__ static void accumulate(Sums<BM>& sums, const Record (*records)[DWN],
                                    const unsigned char (*activations)[width * BM * line_bytes],
                                    int warp) {
    constexpr bool is_scaled = Decoded::parts == 0;
    constexpr int parts = is_scaled ? 1 : Decoded::parts, steps = Decoded::steps / parts;
    Decoded weights[GROUPS];
    Sums<BM> products[GROUPS * parts];
    const auto add = [&](int i) {
      Multiplier::settle(products[i]);
      const float* scales = weights[i / parts].scales[i % parts];
#pragma unroll
      for (int j = 0; j < sizeof sums / sizeof(float); ++j)
        sums[j] = fmaf(products[i][j], scales[Place::slot_of_sum(j)], sums[j]);
    };
#pragma unroll
    for (int i = 0; i < GROUPS * parts; ++i) {
      Decoded& own = weights[i / parts];
      if (i % parts == 0) Format::decode(own, records[i / parts][warp], threadIdx.x % wave_lanes);
      Multiplier::template start<steps, is_scaled>(is_scaled ? sums : products[i], own.words,
                                                   activations[i / parts], i % parts * steps);
      if (i == 0) continue;
      Multiplier::template wait<1>();
      if (!is_scaled) add(i - 1);
    }
    Multiplier::template wait<0>();
    is_scaled ? Multiplier::settle(sums) : add(GROUPS * parts - 1);
  }

  // The feeder's warpgroup keeps the fewest registers that it can, and the others share the rest.
  __device__ static void trade_registers(bool is_feeder) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    constexpr int warpgroups = DWN / 4 + 1;
    constexpr int at_start = 512 / warpgroups / 8 * 8;
    constexpr int fewest = KS == 0 ? 32 : 24;
    if constexpr (FEEDERS == 4) {
      if (is_feeder) {
        lower_registers_to<fewest>();
      } else {
        raise_registers_to<(warpgroups * at_start - fewest) / (warpgroups - 1) / 8 * 8>();
      }
    }
#endif
  }

  // C           [M, N]
  // A           [M, K], with K a multiple of 16; from sm_90 on, as a tensor map
  // row_scales  [M], for fp8
  // packed      [ceil(K / 128), ceil(N / 16)] records; with `pdl`, it is read early
  // bias        [N], or null
  // partials    [blocks, BM, 16 * DWN], or twice that for stream-K; unused if KS is 1, or with
  // CLUSTER arrivals    [blocks / KS], or [blocks, DWN] for stream-K; likewise, and zero before and
  // after
  template <class Output>
  __device__ static void run(Output* C, const Activations& A, const float* row_scales,
                             const Record* packed, const Output* bias, float4* partials,
                             unsigned* arrivals, int M, int N, int K) {
    extern __shared__ __align__(1024) unsigned char shared_bytes[];
    Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

    const int warp = warp_in_block();
    const int tiles = (N + tile_columns - 1u) / tile_columns;
    Pieces<KS> pieces((M + BM - 1u) / BM, (tiles + DWN - 1u) / DWN,
                      (K + group_depth - 1u) / group_depth);
    const auto current_share = [&] {
      const Piece piece = pieces.current();
      const int first_tile = piece.column_block * DWN, first_row = piece.row_block * BM;
      return Share<Record>{A,
                           K * width,
                           first_row,
                           min(M - first_row, BM),
                           packed + first_tile,
                           tiles,
                           min(tiles - first_tile, DWN),
                           piece.first_group,
                           piece.end_group};
    };
    Cursor<STAGES> at;

#if __CUDA_ARCH__ >= 900
    if (warp == DWN && elect_one()) {
      shared.slices.open();
      shared.staging.open(A);
    }
    __syncthreads();
    shared.slices.announce();
    if (warp >= DWN) {
      trade_registers(true);
      if (warp != DWN || !elect_one()) return;
      int next = shared.staging.feed_early(current_share());
      wait_for_previous_kernel();
      do {
        shared.staging.feed(current_share(), next, pieces.is_last(), at);
        next = 0;
      } while (pieces.advance());
      return;
    }
    trade_registers(false);
    shared.slices.meet();
#endif
    wait_for_previous_kernel();

    do {
      const Share<Record> share = current_share();
      const auto load_epilogue = [&] {
        const int tile = pieces.current().column_block * DWN + warp;
        const int column = tile * tile_columns + Place::column(threadIdx.x % wave_lanes, 0);
        return Epilogue<Output, BM, width == 1>(C + size_t(share.first_row) * N,
                                                row_scales + share.first_row, bias, share.rows,
                                                column, N);
      };
      // Its loads are done when the sums are, unless those need all the registers.
      constexpr bool loads_early = BM <= 64;
      Epilogue<Output, BM, width == 1> epilogue;
      if (loads_early) epilogue = load_epilogue();

      Sums<BM> sums = {};
      shared.staging.for_each_round(share, at, [&](int stage, int groups_left) {
        const auto* records = shared.staging.records[stage];
        const auto* activations = shared.staging.activations[stage];
        if constexpr (round_groups > 1) {
          if (groups_left < round_groups) {
#pragma unroll 1
            for (int i = 0; i < groups_left; ++i)
              accumulate<1>(sums, records + i, activations + i, warp);
            return;
          }
        }
        accumulate<round_groups>(sums, records, activations, warp);
      });
      if (!loads_early) epilogue = load_epilogue();
      if (shared.slices.join(sums, pieces, partials, arrivals, share.rows))
        epilogue.store(sums, Format::unit * (width == 1 ? product_unit : 1));
      if (KS == 0 && !has_feeder) __syncthreads();  // the next piece's copies start at once
    } while (pieces.advance());
  }
};
