#pragma once

#include "../common/async_copy.cuh"
#include "fragments.cuh"

#if __CUDA_ARCH__ >= 900
#include "../common/bulk_copy.cuh"
#endif

// A block's shared memory: a ring of STAGES rounds, each of GROUPS groups.
//
// Rows and columns past the end are not copied. What is in their place reaches only their own sums,
// which are never stored.
template <class Record, int DWN, int TM, int GROUPS, int STAGES>
struct Staging {
  static constexpr int rows = TM * fragment_rows;
  static constexpr int max_stages = 16;
  static_assert(STAGES >= 2 && STAGES <= max_stages);

  unsigned char activations[STAGES][GROUPS][rows * group_depth];
  Record records[STAGES][GROUPS][DWN];
  float row_scales[rows];

  // `from` is the round's start in the block's first row, of which `depth_left` remains. What is
  // past that is zero.
  __device__ void fetch_activations(int stage, const unsigned char* from, int K, int row_count,
                                    int depth_left) {
    constexpr int row_chunks = GROUPS * group_depth / 16;
    constexpr int rows_at_once = DWN * warp_lanes / row_chunks;
    static_assert(warp_lanes % row_chunks == 0);
    const int depth = threadIdx.x % row_chunks * 16;
    const int first_row = threadIdx.x / row_chunks;
    unsigned char* to = activations[stage][depth / group_depth];
    from += first_row * K + depth;
#pragma unroll
    for (int i = 0; i < rows; i += rows_at_once) {
      if (first_row + i < row_count)
        copy_async(to + activation_offset(first_row + i, depth % group_depth), from + i * K,
                   depth < depth_left);
    }
  }

#if __CUDA_ARCH__ >= 900
  // One thread hands a whole group to the copy engine, which leaves the warps free to decode.
  Barrier landed[max_stages];

  __device__ void open() {
    if (threadIdx.x != 0) return;
    for (int stage = 0; stage < STAGES; ++stage) landed[stage].init(1);
    Barrier::publish();
  }

  __device__ void fetch_records(int stage, const Record* from, int stride, int groups, int tiles) {
    if (threadIdx.x != 0) return;
    landed[stage].arrive_expecting(groups * tiles * sizeof(Record));
#pragma unroll
    for (int i = 0; i < GROUPS; ++i) {
      if (i < groups)
        copy_bulk(records[stage][i], from + i * stride, tiles * sizeof(Record), landed[stage]);
    }
  }

  __device__ void await_records(int stage, int lap) { landed[stage].wait(lap % 2); }
#else
  __device__ void open() {}

  __device__ void fetch_records(int stage, const Record* from, int stride, int groups, int tiles) {
    for (int i = 0; i < groups; ++i) {
      for (int chunk = threadIdx.x; chunk < tiles * sizeof(Record) / 16; chunk += DWN * warp_lanes)
        copy_async(reinterpret_cast<uint4*>(records[stage][i]) + chunk,
                   reinterpret_cast<const uint4*>(from + i * stride) + chunk);
    }
  }

  __device__ void await_records(int, int) {}  // they came with the activations
#endif
};
