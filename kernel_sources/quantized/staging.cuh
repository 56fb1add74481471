#pragma once

// How a block's share of the operands gets to shared memory: a ring of STAGES rounds, each of
// GROUPS groups. Rows and columns past the end are not copied. What is in their place reaches only
// their own sums, which are never stored.

#include "../common/async_copy.cuh"
#include "../common/cursor.cuh"
#include "../common/pdl.cuh"
#include "../common/vector.cuh"
#include "fp8.cuh"
#include "fragments.cuh"

#if __CUDA_ARCH__ >= 900
#include "../common/tensor_copy.cuh"

using Activations =
    CUtensorMap;  // [M, K] in boxes of BM rows by 128 bytes, with the 128-byte swizzle
constexpr bool has_feeder = true;
#else
using Activations = const unsigned char*;
constexpr bool has_feeder = false;
#endif

template <class Record>
struct Share {
  const Activations& activations;
  int row_bytes, first_row, rows;
  const Record* records;  // its first tile's, in group 0
  int group_stride, tiles;
  int first_group, end_group;
};

// WIDTH is the bytes of an activation, and so the lines of a group.
template <class Record, int WIDTH, int DWN, int BM, int GROUPS, int STAGES>
struct Staging {
  static constexpr int max_stages = 16;
#ifndef __HIP__
  static_assert(STAGES >= 2 && STAGES <= max_stages);
#endif

  unsigned char activations[STAGES][GROUPS][WIDTH * BM * line_bytes];
  Record records[STAGES][GROUPS][DWN];

#if __CUDA_ARCH__ >= 900
  // A thread of another warp, the feeder, drives the copy engine. So the warps that multiply never
  // wait for each other.
  Barrier full[max_stages];
  Barrier empty[max_stages];

  // For the feeder, before a barrier of the whole block.
  __device__ void open(const Activations& map) {
    prefetch_map(map);
    for (int stage = 0; stage < STAGES; ++stage) {
      full[stage].init(1);
      empty[stage].init(DWN);
    }
    Barrier::publish();
  }

  __device__ void fetch_weights(const Share<Record>& share, int stage, int first) {
    const int groups = min(share.end_group - first, GROUPS);
    const unsigned bytes = share.tiles * sizeof(Record);
    full[stage].arrive_expecting(groups * (bytes + sizeof activations[0][0]));
#pragma unroll
    for (int i = 0; i < GROUPS && i < groups; ++i)
      copy_bulk(records[stage][i], share.records + (first + i) * share.group_stride, bytes,
                full[stage]);
  }

  __device__ void fetch_activations(const Share<Record>& share, int stage, int first) {
#pragma unroll
    for (int i = 0; i < GROUPS && first + i < share.end_group; ++i) {
#pragma unroll
      for (int line = 0; line < WIDTH; ++line)
        load_box(activations[stage][i] + line * BM * line_bytes, share.activations, share.first_row,
                 (first + i) * group_depth + line * line_bytes / WIDTH, full[stage]);
    }
  }

  // The weights do not depend on the previous kernel, so they fill the ring while it still runs.
  // Returns the first group that did not fit.
  __device__ int feed_early(const Share<Record>& share) {
    int next = share.first_group;
#pragma unroll 1
    for (int stage = 0; stage < STAGES && next < share.end_group; ++stage, next += GROUPS)
      fetch_weights(share, stage, next);
    return next;
  }

  // The weights before the group `next` are on their way.
  __device__ void feed(const Share<Record>& share, int next, bool is_last, Cursor<STAGES>& at) {
#pragma unroll 1
    for (int first = share.first_group; first < share.end_group; first += GROUPS, at.advance()) {
      if (first >= next) {
        empty[at.stage].wait(at.parity ^ 1);
        fetch_weights(share, at.stage, first);
      }
      fetch_activations(share, at.stage, first);
    }
    if (is_last) let_next_kernel_start();
  }

  // Calls `use(stage, groups_left)` for each round, once it is there.
  template <class Use>
  __device__ void for_each_round(const Share<Record>& share, Cursor<STAGES>& at, Use use) {
    const auto round = [&](int groups) {
      full[at.stage].wait(at.parity);
      use(at.stage, groups);
      __syncwarp();
      if (threadIdx.x % wave_lanes == 0) empty[at.stage].arrive();
      at.advance();
    };
    int left = share.end_group - share.first_group;
#pragma unroll 1
    for (; left >= GROUPS; left -= GROUPS) round(GROUPS);
    if (GROUPS > 1 && left > 0) round(left);
  }
#elif defined(__HIP__)
  // AMD's loads run on until their registers are used. So a thread holds its part of the next round
  // in registers, while the warps multiply this one. A load that would be past an end is moved back
  // within it, since a branch around the load would wait for it.
  static constexpr unsigned threads = DWN * wave_lanes;
  static constexpr unsigned record_chunks = sizeof(Record) / 16, row_chunks = line_bytes / 16;
  static constexpr unsigned weight_chunks = DWN * record_chunks;  // of a group
  static constexpr unsigned activation_chunks = WIDTH * BM * row_chunks;

  using Chunk = Vector<unsigned, 4>;
  struct Held {
    Chunk weights[ceil_div(GROUPS * weight_chunks, threads)];
    Chunk activations[ceil_div(GROUPS * activation_chunks, threads)];
  };

  // An offset of 32 bits from a base that the lanes share needs no 64-bit arithmetic.
  __device__ static Chunk chunk_at(const void* base, unsigned offset) {
    return *reinterpret_cast<const Chunk*>(static_cast<const char*>(base) + offset);
  }

  __device__ static void load(Held& held, const Share<Record>& share, int first) {
    const unsigned last_group = min(share.end_group - first, GROUPS) - 1;
    const unsigned last_chunk = share.tiles * record_chunks - 1;
    const unsigned group_bytes = share.group_stride * sizeof(Record);
    unsigned chunk = threadIdx.x;
#pragma unroll
    for (Chunk& to : held.weights) {
      to = chunk_at(share.records + first * share.group_stride,
                    min(chunk / weight_chunks * group_bytes, last_group * group_bytes) +
                        min(chunk % weight_chunks, last_chunk) * 16);
      chunk += threads;
    }
    const unsigned char* first_row = share.activations + size_t(share.first_row) * share.row_bytes;
    chunk = threadIdx.x;
#pragma unroll
    for (Chunk& to : held.activations) {
      const unsigned row = min(chunk / row_chunks % BM, share.rows - 1u);
      to = chunk_at(first_row,
                    row * share.row_bytes + min(byte_of(chunk, first), share.row_bytes - 16));
      chunk += threads;
    }
  }

  __device__ static int byte_of(unsigned chunk, int first) {
    return (first * WIDTH + chunk / (BM * row_chunks)) * line_bytes + chunk % row_chunks * 16;
  }

  __device__ void store(const Held& held, const Share<Record>& share, int stage, int first) {
    unsigned chunk = threadIdx.x;
    __builtin_assume(chunk < threads);
#pragma unroll
    for (const Chunk& from : held.weights) {
      if (chunk < GROUPS * weight_chunks) reinterpret_cast<Chunk*>(records[stage])[chunk] = from;
      chunk += threads;
    }
    chunk = threadIdx.x;
#pragma unroll
    for (const Chunk& from : held.activations) {
      if (chunk < GROUPS * activation_chunks) {
        const Chunk values = byte_of(chunk, first) < share.row_bytes ? from : Chunk{};
#pragma unroll
        for (int i = 0; i < 4; i += slots) {
          Vector<unsigned, slots> piece;
#pragma unroll
          for (int slot = 0; slot < slots; ++slot)
            piece[slot] = WIDTH == 1 ? to_native(values[i + slot]) : values[i + slot];
          const int offset = activation_offset(chunk / row_chunks, chunk % row_chunks * 16 + 4 * i);
          *reinterpret_cast<decltype(piece)*>(activations[stage][0] + offset) = piece;
        }
      }
      chunk += threads;
    }
  }

  template <class Use>
  __device__ void for_each_round(const Share<Record>& share, Cursor<STAGES>& at, Use use) {
    Held held;
    if (share.first_group < share.end_group) load(held, share, share.first_group);
#pragma unroll 1
    for (int first = share.first_group; first < share.end_group; first += GROUPS, at.advance()) {
      if (STAGES == 1) __syncthreads();
      store(held, share, at.stage, first);
      __syncthreads();
      if (first + GROUPS < share.end_group) load(held, share, first + GROUPS);
      use(at.stage, share.end_group - first);
    }
  }
#else
  __device__ void fetch(const Share<Record>& share, int stage, int first) {
    for (int i = 0; i < GROUPS && first + i < share.end_group; ++i) {
      const Record* from = share.records + (first + i) * share.group_stride;
      for (int chunk = threadIdx.x; chunk < share.tiles * sizeof(Record) / 16;
           chunk += DWN * wave_lanes)
        copy_async(reinterpret_cast<uint4*>(records[stage][i]) + chunk,
                   reinterpret_cast<const uint4*>(from) + chunk);
      const int depth = threadIdx.x % 8 * 16;
      for (int line = 0; line < WIDTH; ++line) {
        const int byte = ((first + i) * WIDTH + line) * line_bytes + depth;
        for (int row = threadIdx.x / 8; row < share.rows; row += DWN * wave_lanes / 8) {
          copy_async(activations[stage][i] + activation_offset(line * BM + row, depth),
                     share.activations + size_t(share.first_row + row) * share.row_bytes + byte,
                     byte < share.row_bytes);
        }
      }
    }
    commit_copies();
  }

  template <class Use>
  __device__ void for_each_round(const Share<Record>& share, Cursor<STAGES>& at, Use use) {
    for (int i = 0; i < STAGES - 1; ++i)
      fetch(share, (at.stage + i) % STAGES, share.first_group + i * GROUPS);
    for (int first = share.first_group; first < share.end_group; first += GROUPS, at.advance()) {
      wait_for_copies<STAGES - 2>();
      __syncthreads();
      fetch(share, (at.stage + STAGES - 1) % STAGES, first + (STAGES - 1) * GROUPS);
      use(at.stage, share.end_group - first);
    }
  }
#endif
};
