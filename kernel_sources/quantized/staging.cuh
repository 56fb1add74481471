#pragma once

// How a block's share of the operands gets to shared memory: a ring of STAGES rounds, each of
// GROUPS groups. Rows and columns past the end are not copied. What is in their place reaches only
// their own sums, which are never stored.

#include "../common/async_copy.cuh"
#include "../common/cursor.cuh"
#include "../common/pdl.cuh"
#include "fragments.cuh"

#if __CUDA_ARCH__ >= 900
#include "../common/tensor_copy.cuh"

using Activations = CUtensorMap;  // [M, K] in boxes of [16 * TM, 128], with the 128-byte swizzle
constexpr bool has_feeder = true;
#else
using Activations = const unsigned char*;
constexpr bool has_feeder = false;
#endif

template <class Record>
struct Share {
  const Activations& activations;
  int K, first_row, rows;
  const Record* records;  // its first tile's, in group 0
  int group_stride, tiles;
  int first_group, end_group;
};

template <class Record, int DWN, int TM, int GROUPS, int STAGES>
struct Staging {
  static constexpr int rows = TM * fragment_rows;
  static constexpr int max_stages = 16;
  static_assert(STAGES >= 2 && STAGES <= max_stages);

  unsigned char activations[STAGES][GROUPS][rows * group_depth];
  Record records[STAGES][GROUPS][DWN];

#if __CUDA_ARCH__ >= 900
  // A thread of another warp, the feeder, drives the copy engine. So the warps that multiply never
  // wait for each other.
  Barrier full[max_stages];
  Barrier empty[max_stages];

  // For the feeder, before a barrier of the whole block.
  __device__ void open(const Share<Record>& share) {
    prefetch_map(share.activations);
    for (int stage = 0; stage < STAGES; ++stage) {
      full[stage].init(1);
      empty[stage].init(DWN);
    }
    Barrier::publish();
  }

  __device__ void fetch_weights(const Share<Record>& share, int stage, int first) {
    const int groups = min(share.end_group - first, GROUPS);
    const unsigned bytes = share.tiles * sizeof(Record);
    full[stage].arrive_expecting(groups * (bytes + rows * group_depth));
#pragma unroll
    for (int i = 0; i < GROUPS && i < groups; ++i)
      copy_bulk(records[stage][i], share.records + (first + i) * share.group_stride, bytes,
                full[stage]);
  }

  __device__ void fetch_activations(const Share<Record>& share, int stage, int first) {
#pragma unroll
    for (int i = 0; i < GROUPS && first + i < share.end_group; ++i)
      load_box(activations[stage][i], share.activations, share.first_row, (first + i) * group_depth,
               full[stage]);
  }

  // The weights do not depend on the previous kernel, so they fill the ring while it still runs.
  __device__ void feed(const Share<Record>& share) {
    int next = share.first_group;
#pragma unroll 1
    for (int stage = 0; stage < STAGES && next < share.end_group; ++stage, next += GROUPS)
      fetch_weights(share, stage, next);
    wait_for_previous_kernel();
    let_next_kernel_start();
    Cursor<STAGES> at;
#pragma unroll 1
    for (int first = share.first_group; first < share.end_group; first += GROUPS, at.advance()) {
      if (first >= next) {
        empty[at.stage].wait(at.parity ^ 1);
        fetch_weights(share, at.stage, first);
      }
      fetch_activations(share, at.stage, first);
    }
  }

  // Calls `use(stage, groups_left)` for each round, once it is there. What a thread wrote before
  // this, the others see after it.
  template <class Use>
  __device__ void for_each_round(const Share<Record>& share, Use use) {
    asm volatile("bar.sync 1, %0;" ::"n"(DWN * warp_lanes) : "memory");
    Cursor<STAGES> at;
#pragma unroll 1
    for (int left = share.end_group - share.first_group; left > 0; left -= GROUPS, at.advance()) {
      full[at.stage].wait(at.parity);
      use(at.stage, left);
      __syncwarp();
      if (threadIdx.x % warp_lanes == 0) empty[at.stage].arrive();
    }
  }
#else
  __device__ void fetch(const Share<Record>& share, int stage, int first) {
    for (int i = 0; i < GROUPS && first + i < share.end_group; ++i) {
      const Record* from = share.records + (first + i) * share.group_stride;
      for (int chunk = threadIdx.x; chunk < share.tiles * sizeof(Record) / 16;
           chunk += DWN * warp_lanes)
        copy_async(reinterpret_cast<uint4*>(records[stage][i]) + chunk,
                   reinterpret_cast<const uint4*>(from) + chunk);
      const int depth = threadIdx.x % 8 * 16;
      const int k = (first + i) * group_depth + depth;
      for (int row = threadIdx.x / 8; row < share.rows; row += DWN * warp_lanes / 8) {
        copy_async(activations[stage][i] + activation_offset(row, depth),
                   share.activations + size_t(share.first_row + row) * share.K + k, k < share.K);
      }
    }
    commit_copies();
  }

  template <class Use>
  __device__ void for_each_round(const Share<Record>& share, Use use) {
    for (int stage = 0; stage < STAGES - 1; ++stage)
      fetch(share, stage, share.first_group + stage * GROUPS);
    Cursor<STAGES> at;
    for (int first = share.first_group; first < share.end_group; first += GROUPS, at.advance()) {
      wait_for_copies<STAGES - 2>();
      __syncthreads();
      fetch(share, (at.stage + STAGES - 1) % STAGES, first + (STAGES - 1) * GROUPS);
      use(at.stage, share.end_group - first);
    }
  }
#endif
};
