#pragma once

// Three ways to share out K, and to add up the slices in a fixed order. `join` is true in the warps
// that end up with whole sums.

#include "../common/arrival.cuh"
#include "fragments.cuh"

// A block's share of one tile of C.
struct Piece {
  int row_block, column_block;
  int first_group, end_group;
};

// With KS slices, a block has one piece, which the grid gives.
template <int KS>
struct Pieces {
  unsigned groups;

  __device__ Pieces(int, int, int all_groups) : groups(all_groups) {}
  __device__ Piece current() const {
    return {int(blockIdx.x), int(blockIdx.y), int(groups * blockIdx.z / KS),
            int(groups * (blockIdx.z + 1) / KS)};
  }
  __device__ bool is_last() const { return true; }
  __device__ bool advance() { return false; }
};

// Stream-K. The groups of all tiles form one list, and each block takes an equal run of it. So the
// last block must not be left with nothing.
template <>
struct Pieces<0> {
  unsigned row_blocks, groups, run, next, end;

  __device__ Pieces(int rows, int columns, int all_groups)
      : row_blocks(rows),
        groups(all_groups),
        run(ceil_div(rows * columns * all_groups, gridDim.x)),
        next(blockIdx.x * run),
        end(min(next + run, rows * columns * groups)) {}

  __device__ Piece current() const {
    const unsigned tile = next / groups, first = next % groups;
    return {int(tile % row_blocks), int(tile / row_blocks), int(first),
            int(min(first + end - next, groups))};
  }
  __device__ bool is_last() const { return next + groups - next % groups >= end; }
  __device__ bool advance() {
    next += groups - next % groups;
    return next < end;
  }

  // Those that share the current tile.
  __device__ unsigned first_block() const { return next / groups * groups / run; }
  __device__ unsigned last_block() const { return (next / groups * groups + groups - 1) / run; }
};

// Through global memory: the last block of a tile to finish adds them all. Partials lie as the
// threads hold them, so that every access is coalesced.
template <int DWN, int KS, int BM, bool CLUSTER>
struct Slices {
  static_assert(!CLUSTER, "clusters need sm_90");

  __device__ void open() {}
  __device__ void announce() {}
  __device__ void meet() {}

  __device__ bool join(Sums<BM>& sums, const Pieces<KS>&, float4* partials, unsigned* arrivals,
                       int rows) {
    if (KS == 1) return true;
    constexpr int threads = DWN * wave_lanes;
    constexpr int quads = sizeof(Sums<BM>) / sizeof(float4);
    const int tile = blockIdx.y * gridDim.x + blockIdx.x;
    float4* own = partials + size_t(tile) * KS * quads * threads + threadIdx.x;
    const auto matters = [&](int quad) {
      return Place::row_of_sum(threadIdx.x % wave_lanes, 4 * quad) < rows;
    };
#pragma unroll
    for (int quad = 0; quad < quads; ++quad) {
      const float* four = sums + 4 * quad;
      if (matters(quad))
        own[(blockIdx.z * quads + quad) * threads] =
            make_float4(four[0], four[1], four[2], four[3]);
    }
    if (!is_last_to_arrive(arrivals + tile, KS)) return false;
#pragma unroll
    for (float& sum : sums) sum = 0;
#pragma unroll
    for (int slice = 0; slice < KS; ++slice) {
#pragma unroll
      for (int quad = 0; quad < quads; ++quad) {
        const float4 part =
            matters(quad) ? own[(slice * quads + quad) * threads] : make_float4(0, 0, 0, 0);
#pragma unroll
        for (int i = 0; i < 4; ++i) sums[4 * quad + i] += (&part.x)[i];
      }
    }
    return true;
  }
};

// For stream-K, through global memory and a warp at a time, so that the others go on multiplying.
// A tile's first block comes to it last. It usually finds the other slices there, and writes none.
template <int DWN, int BM>
struct Slices<DWN, 0, BM, false> {
  static constexpr int quads = sizeof(Sums<BM>) / sizeof(float4);

  __device__ void open() {}
  __device__ void announce() {}
  __device__ void meet() {}

  __device__ bool join(Sums<BM>& sums, const Pieces<0>& pieces, float4* partials,
                       unsigned* arrivals, int) {
    const unsigned first = pieces.first_block(), last = pieces.last_block();
    if (first == last) return true;
    const int lane = threadIdx.x % wave_lanes, warp = warp_in_block();
    const auto slice_of = [&](unsigned block) {
      return partials + ((2 * block + (block == first)) * DWN + warp) * quads * wave_lanes + lane;
    };
    unsigned* counter = arrivals + first * DWN + warp;
    unsigned block = first + 1;
    if (blockIdx.x != first || !have_others_arrived(counter, last - first)) {
#pragma unroll
      for (int quad = 0; quad < quads; ++quad) {
        const float* four = sums + 4 * quad;
        slice_of(blockIdx.x)[quad * wave_lanes] = make_float4(four[0], four[1], four[2], four[3]);
      }
      if (!is_last_warp_to_arrive(counter, last - first + 1)) return false;
#pragma unroll
      for (float& sum : sums) sum = 0;
      block = first;
    }
#pragma unroll 1
    for (; block <= last; ++block) {
#pragma unroll
      for (int quad = 0; quad < quads; ++quad) {
        const float4 part = slice_of(block)[quad * wave_lanes];
#pragma unroll
        for (int i = 0; i < 4; ++i) sums[4 * quad + i] += (&part.x)[i];
      }
    }
    return true;
  }
};

#if __CUDA_ARCH__ >= 900
#include "../common/bulk_copy.cuh"

// Within a cluster of KS blocks, which saves three trips to the L2 cache. Warp w of block w % KS
// adds up what the other blocks' warps w send it.
template <int DWN, int KS, int BM>
struct Slices<DWN, KS, BM, true> {
  static constexpr int quads = sizeof(Sums<BM>) / sizeof(float4);

  float4 inbox[ceil_div(DWN, KS)][KS - 1][quads][wave_lanes];
  Barrier landed;

  __device__ void open() {
    landed.init(1);
    landed.arrive_expecting(ceil_div(DWN - blockIdx.z, KS) * sizeof inbox[0]);
  }

  // A block may be sent to only once it has started. These are the halves of a barrier for that.
  __device__ void announce() { arrive_in_cluster(); }
  __device__ void meet() { wait_for_cluster(); }

  __device__ bool join(Sums<BM>& sums, const Pieces<KS>&, float4*, unsigned*, int) {
    const int lane = threadIdx.x % wave_lanes;
    const unsigned warp = warp_in_block();
    auto& parts = inbox[warp / KS];
    if (const int distance = (blockIdx.z + KS - warp % KS) % KS; distance > 0) {
#pragma unroll
      for (int quad = 0; quad < quads; ++quad)
        send(warp % KS, &parts[distance - 1][quad][lane], sums + 4 * quad, landed);
      return false;
    }
    landed.wait(0);
#pragma unroll
    for (const auto& part : parts) {
#pragma unroll
      for (int quad = 0; quad < quads; ++quad) {
        const float4 four = part[quad][lane];
#pragma unroll
        for (int i = 0; i < 4; ++i) sums[4 * quad + i] += (&four.x)[i];
      }
    }
    return true;
  }
};
#endif
