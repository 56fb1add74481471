// The top rung, for sm_90a. One warp feeds a ring of stages through the copy engine, and warpgroups
// multiply from it with wgmma. Blocks stay for tile after tile, so that the next tile's loads and
// the last one's stores both run under the arithmetic. N and K are multiples of 8.
#include <cuda_fp16.h>

#include "../common/cursor.cuh"
#include "../common/tensor_copy.cuh"
#include "../common/warp.cuh"
#include "../common/wgmma.cuh"

constexpr int depth = 64;  // 128 bytes, the width of the swizzle
constexpr int warp_rows = 16;
constexpr int box_columns = 64;  // of a store

#define F16_WGMMA(SHAPE, SUMS, A, B, ADD)                                                     \
  asm volatile("{ .reg .pred add; setp.ne.b32 add, " ADD                                      \
               ", 0; wgmma.mma_async.sync.aligned." SHAPE ".f32.f16.f16 {" WGMMA_NAMES_##SUMS \
               "}, " A ", " B ", add, 1, 1, 0, 0; }"                                          \
               : WGMMA_SUMS_##SUMS(d)                                                         \
               : "l"(a), "l"(b), "r"(int(add)))

template <int BN>
__device__ void multiply(float* d, unsigned long long a, unsigned long long b, bool add) {
  static_assert(BN == 64 || BN == 128 || BN == 192 || BN == 256);
  if constexpr (BN == 64) F16_WGMMA("m64n64k16", 32, "%32", "%33", "%34");
  if constexpr (BN == 128) F16_WGMMA("m64n128k16", 64, "%64", "%65", "%66");
  if constexpr (BN == 192) F16_WGMMA("m64n192k16", 96, "%96", "%97", "%98");
  if constexpr (BN == 256) F16_WGMMA("m64n256k16", 128, "%128", "%129", "%130");
}

// A lane's eight sums of a 16x16 square, rounded. Each lane names one row of eight to store.
__device__ inline void store_square(void* row, const float* sums) {
  const auto pair = [&](int i) {
    const __half2 rounded = __floats2half2_rn(sums[2 * i], sums[2 * i + 1]);
    return reinterpret_cast<const unsigned&>(rounded);
  };
  asm volatile(
      "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1,%2,%3,%4};" ::"r"(shared_address(row)),
      "r"(pair(0)), "r"(pair(1)), "r"(pair(2)), "r"(pair(3))
      : "memory");
}

// A cluster's blocks take tiles above one another, and so share B. Clusters go down bands of rows,
// column by column, so that those at work together have most of their operands in common.
template <int BM, int BN, int CLUSTER, class Work>
__device__ void for_each_tile(int M, int N, Work work) {
  constexpr int band = 2048 / (BM * CLUSTER);
  const int rows = ceil_div(M, BM * CLUSTER);
  const int columns = ceil_div(N, BN);
  for (int index = blockIdx.x / CLUSTER; index < rows * columns; index += gridDim.x / CLUSTER) {
    const int top = index / (band * columns) * band;
    const int height = min(band, rows - top);
    const int place = index - top * columns;
    work(((top + place % height) * CLUSTER + blockIdx.x % CLUSTER) * BM, place / height * BN);
  }
}

template <int BM, int BN, int STAGES, int CLUSTER, int BOXES>
struct Pipeline {
  static constexpr int warps = BM / warp_rows;  // that multiply

  struct {
    __half a[BM][depth];
    __half b[BN][depth];
  } stages[STAGES];
  uint4 boxes[warps][BOXES][warp_rows][box_columns / 8];
  Barrier full[STAGES];
  Barrier empty[STAGES];

  __device__ void open() {
    for (Barrier& barrier : full) barrier.init(1);
    for (Barrier& barrier : empty) barrier.init(warps * CLUSTER);
    Barrier::publish();
  }

  // One thread. Each block of a cluster loads a part of B for them all.
  __device__ void feed(const CUtensorMap& A, const CUtensorMap& B, int M, int N, int K) {
    const int part = blockIdx.x % CLUSTER * (BN / CLUSTER);
    Cursor<STAGES> at;
    for_each_tile<BM, BN, CLUSTER>(M, N, [&](int row, int column) {
      for (int k = 0; k < K; k += depth, at.advance()) {
        empty[at.stage].wait(at.parity ^ 1);
        full[at.stage].arrive_expecting(sizeof stages[0]);
        load_box(stages[at.stage].a, A, row, k, full[at.stage]);
        load_box<CLUSTER>(stages[at.stage].b[part], B, column + part, k, full[at.stage]);
      }
    });
  }

  __device__ void release(int stage) {
    if (threadIdx.x % warp_lanes < CLUSTER) empty[stage].arrive_in(threadIdx.x % warp_lanes);
  }

  // One slice's wgmma is always queued behind the last, which is released when it ends.
  __device__ void accumulate(float (&sums)[BN / 2], Cursor<STAGES>& at, int warp, int K) {
    int previous = 0;
    for (int k = 0; k < K; k += depth, previous = at.stage, at.advance()) {
      const unsigned long long a = swizzled_matrix(stages[at.stage].a[warp / 4 * 64]);
      const unsigned long long b = swizzled_matrix(stages[at.stage].b);
      full[at.stage].wait(at.parity);
      wgmma_fence();
#pragma unroll
      for (int step = 0; step < depth / 16; ++step)
        multiply<BN>(sums, advance(a, 32 * step), advance(b, 32 * step), k + step > 0);
      wgmma_commit();
      wgmma_wait<1>();
      if (k > 0) release(previous);
    }
    wgmma_wait<0>();
    pin(sums);
    release(previous);
  }

  // Each warp sends its own rows, through its own boxes, so that no warp waits for another.
  __device__ void store(const CUtensorMap& C, const float (&sums)[BN / 2], Cursor<BOXES>& at,
                        int warp, int row, int column) {
    const int lane = threadIdx.x % warp_lanes;
#pragma unroll
    for (int first = 0; first < BN; first += box_columns, at.advance()) {
      auto& box = boxes[warp][at.stage];
      if (lane == 0) wait_for_stores<BOXES - 1>();
      __syncwarp();
#pragma unroll
      for (int i = 0; i < box_columns; i += 16)
        store_square(&box[lane % 16][(i / 8 + lane / 16) ^ lane % 8], sums + (first + i) / 2);
      fence_async_readers();
      __syncwarp();
      if (lane == 0) store_box(C, row + warp * warp_rows, column + first, box);
    }
  }
};

template <int CLUSTER>
__device__ void sync_cluster() {
  if constexpr (CLUSTER == 1) {
    __syncthreads();
  } else {
    arrive_in_cluster();
    wait_for_cluster();
  }
}

// BM, BN   a block's tile; BM is 64 or 128
// STAGES   slices of K in shared memory
// CLUSTER  blocks that share each load of B
// BOXES    stores of 16 by 64 that a warp may have under way
//
// C  [M, N] in boxes of [16, 64]
// A  [M, K] in boxes of [BM, 64]
// B  [N, K] in boxes of [BN / CLUSTER, 64]; all three with the 128-byte swizzle
//
// Launch up to a block a multiprocessor, of 2 * BM + 32 threads and a `Pipeline` of shared memory.
template <int BM, int BN, int STAGES, int CLUSTER, int BOXES>
__global__ void __launch_bounds__(2 * BM + warp_lanes, 1)
    hopper(const __grid_constant__ CUtensorMap C, const __grid_constant__ CUtensorMap A,
           const __grid_constant__ CUtensorMap B, int M, int N, int K) {
  extern __shared__ __align__(1024) unsigned char shared_bytes[];
  auto& pipeline = *reinterpret_cast<Pipeline<BM, BN, STAGES, CLUSTER, BOXES>*>(shared_bytes);
  const int warp = warp_in_block();
  if (warp == pipeline.warps && elect_one()) {
    prefetch_map(A);
    prefetch_map(B);
    prefetch_map(C);
  }
  if (threadIdx.x == 0) pipeline.open();
  sync_cluster<CLUSTER>();

  if (warp < pipeline.warps) {
    Cursor<STAGES> stage;
    Cursor<BOXES> box;
    float sums[BN / 2];
    for_each_tile<BM, BN, CLUSTER>(M, N, [&](int row, int column) {
      pipeline.accumulate(sums, stage, warp, K);
      pipeline.store(C, sums, box, warp, row, column);
    });
    wait_for_stores<0>();
  } else if (elect_one()) {
    pipeline.feed(A, B, M, N, K);
  }
  // A block's barriers have to outlast its neighbours' arrivals.
  if constexpr (CLUSTER > 1) sync_cluster<CLUSTER>();
}
