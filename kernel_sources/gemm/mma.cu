// mma.sync fed by ldmatrix, from a ring of cp.async stages. M and N are multiples of the tile, and
// K of 64.
#include <cuda_fp16.h>

#include "../common/async_copy.cuh"
#include "../common/warp.cuh"

constexpr int threads = 4 * warp_lanes;
constexpr int depth = 64;
constexpr int row_chunks = depth / 8;  // of 16 bytes

// Chunks are permuted within each row, so that the eight rows of an ldmatrix miss each other's
// banks.
template <int ROWS>
struct Tile {
  uint4 chunks[ROWS][row_chunks];

  __device__ uint4* at(int row, int chunk) { return &chunks[row][chunk ^ row % 8]; }

  __device__ void fetch(const __half* rows, int K) {
#pragma unroll
    for (int first = 0; first < ROWS; first += threads / row_chunks) {
      const int row = first + threadIdx.x / row_chunks;
      copy_async(at(row, threadIdx.x % row_chunks),
                 rows + size_t(row) * K + threadIdx.x % row_chunks * 8);
    }
  }

  // Sixteen rows by sixteen of K, as four 8x8 matrices: upper left, lower left, then the right
  // ones.
  __device__ void load(unsigned (&matrices)[4], int row, int k) {
    const int lane = threadIdx.x % warp_lanes;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
                 : "r"(shared_address(at(row + lane % 16, k / 8 + lane / 16)))
                 : "memory");
  }
};

__device__ inline void mma(float (&d)[4], const unsigned (&a)[4], unsigned b_left,
                           unsigned b_right) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_left), "r"(b_right));
}

// Each of four warps takes a quarter of a BM by BN tile. Launch with grid (N / BN, M / BM) and
// 128 * STAGES * (BM + BN) bytes of shared memory.
template <int BM, int BN, int STAGES>
__global__ void __launch_bounds__(threads)
    mma_pipeline(__half* C, const __half* A, const __half* B, int, int N, int K) {
  struct Stage {
    Tile<BM> a;
    Tile<BN> b;
  };
  extern __shared__ uint4 shared_chunks[];
  Stage* stages = reinterpret_cast<Stage*>(shared_chunks);
  const int lane = threadIdx.x % warp_lanes;
  const int row = threadIdx.x / warp_lanes / 2 * (BM / 2);
  const int column = threadIdx.x / warp_lanes % 2 * (BN / 2);

  const auto fetch = [&](int slice) {
    if (slice < K / depth) {
      stages[slice % STAGES].a.fetch(A + size_t(blockIdx.y) * BM * K + slice * depth, K);
      stages[slice % STAGES].b.fetch(B + size_t(blockIdx.x) * BN * K + slice * depth, K);
    }
    commit_copies();
  };
  for (int slice = 0; slice < STAGES - 1; ++slice) fetch(slice);

  float sums[BM / 32][BN / 16][4] = {};
  for (int slice = 0; slice < K / depth; ++slice) {
    wait_for_copies<STAGES - 2>();
    __syncthreads();
    fetch(slice + STAGES - 1);
    Stage& stage = stages[slice % STAGES];
#pragma unroll
    for (int k = 0; k < depth; k += 16) {
      unsigned a[BM / 32][4];
#pragma unroll
      for (int i = 0; i < BM / 32; ++i) stage.a.load(a[i], row + 16 * i, k);
#pragma unroll
      for (int j = 0; j < BN / 32; ++j) {
        unsigned b[4];
        stage.b.load(b, column + 16 * j, k);
#pragma unroll
        for (int i = 0; i < BM / 32; ++i) {
          mma(sums[i][2 * j], a[i], b[0], b[2]);
          mma(sums[i][2 * j + 1], a[i], b[1], b[3]);
        }
      }
    }
  }

  C += (size_t(blockIdx.y) * BM + row + lane / 4) * N + blockIdx.x * BN + column + lane % 4 * 2;
#pragma unroll
  for (int i = 0; i < BM / 16; ++i) {
#pragma unroll
    for (int j = 0; j < BN / 16; ++j) {
      const float* pair = sums[i / 2][j] + i % 2 * 2;
      *reinterpret_cast<__half2*>(C + 8 * i * N + 8 * j) = __floats2half2_rn(pair[0], pair[1]);
    }
  }
}
