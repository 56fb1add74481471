// Tensor cores through the WMMA interface. M and N are multiples of the tile, and K of 32.
#include <cuda_fp16.h>
#include <mma.h>

#include "../common/async_copy.cuh"
#include "../common/warp.cuh"

namespace wmma = nvcuda::wmma;

constexpr int side = 16;
using FragmentA = wmma::fragment<wmma::matrix_a, side, side, side, __half, wmma::row_major>;
using FragmentB = wmma::fragment<wmma::matrix_b, side, side, side, __half, wmma::col_major>;
using Sums = wmma::fragment<wmma::accumulator, side, side, side, float>;

// WMMA does not say which lane holds which sum, so they are rounded on the way out of shared
// memory.
__device__ inline void store_rounded(__half* to, int N, const Sums& sums, float* scratch) {
  wmma::store_matrix_sync(scratch, sums, side, wmma::mem_row_major);
  __syncwarp();
  for (int i = threadIdx.x % warp_lanes * 2; i < side * side; i += 2 * warp_lanes)
    *reinterpret_cast<__half2*>(to + i / side * N + i % side) =
        __floats2half2_rn(scratch[i], scratch[i + 1]);
  __syncwarp();
}

// One warp a fragment, straight from global memory. The grid is (N / 16, M / 16).
__global__ void warp_wmma(__half* C, const __half* A, const __half* B, int, int N, int K) {
  __shared__ __align__(32) float scratch[side * side];
  const size_t row = blockIdx.y * side;
  const size_t column = blockIdx.x * side;
  Sums sums;
  wmma::fill_fragment(sums, 0);
  for (int k = 0; k < K; k += side) {
    FragmentA a;
    FragmentB b;
    wmma::load_matrix_sync(a, A + row * K + k, K);
    wmma::load_matrix_sync(b, B + column * K + k, K);
    wmma::mma_sync(sums, a, b, sums);
  }
  store_rounded(C + row * N + column, N, sums, scratch);
}

constexpr int block_threads = 4 * warp_lanes;
constexpr int depth = 32;
constexpr int pitch = depth + 8;  // padded, so that rows start in different banks

// One operand's way from global to shared memory: through registers, or by cp.async.
template <int TILE, bool ASYNC>
struct Loader {
  static constexpr int rows_at_once = block_threads / (depth / 8);
  static constexpr int passes = TILE / rows_at_once;

  const __half* rows;
  int K;
  uint4 held[passes];

  __device__ static int row(int pass) { return pass * rows_at_once + threadIdx.x / (depth / 8); }
  __device__ static int offset() { return threadIdx.x % (depth / 8) * 8; }

  __device__ void start(__half (&tile)[TILE][pitch], int k) {
#pragma unroll
    for (int pass = 0; pass < passes; ++pass) {
      const __half* from = rows + size_t(row(pass)) * K + k + offset();
      if constexpr (ASYNC) {
        copy_async(&tile[row(pass)][offset()], from);
      } else {
        held[pass] = *reinterpret_cast<const uint4*>(from);
      }
    }
  }

  __device__ void finish(__half (&tile)[TILE][pitch]) {
    if constexpr (ASYNC) {
      commit_copies();
      wait_for_copies<0>();
    } else {
#pragma unroll
      for (int pass = 0; pass < passes; ++pass)
        *reinterpret_cast<uint4*>(&tile[row(pass)][offset()]) = held[pass];
    }
  }
};

// Four warps share a TILE by TILE square through shared memory; the grid is (N / TILE, M / TILE).
// With two BUFFERS, the next slice of K is loaded while this one is multiplied.
template <int TILE, int BUFFERS, bool ASYNC>
__global__ void __launch_bounds__(block_threads)
    block_wmma(__half* C, const __half* A, const __half* B, int, int N, int K) {
  constexpr int fragments = TILE / 2 / side;  // along each side of a warp's quarter
  __shared__ __align__(32) __half a[BUFFERS][TILE][pitch];
  __shared__ __align__(32) __half b[BUFFERS][TILE][pitch];
  __shared__ __align__(32) float scratch[4][side * side];
  const int warp = threadIdx.x / warp_lanes;
  const int row = warp / 2 * (TILE / 2);
  const int column = warp % 2 * (TILE / 2);
  Loader<TILE, ASYNC> a_loader{A + size_t(blockIdx.y) * TILE * K, K};
  Loader<TILE, ASYNC> b_loader{B + size_t(blockIdx.x) * TILE * K, K};

  Sums sums[fragments * fragments];
#pragma unroll
  for (Sums& fragment : sums) wmma::fill_fragment(fragment, 0);
  const auto multiply = [&](int buffer) {
#pragma unroll
    for (int k = 0; k < depth; k += side) {
      FragmentA as[fragments];
      FragmentB bs[fragments];
#pragma unroll
      for (int i = 0; i < fragments; ++i) {
        wmma::load_matrix_sync(as[i], &a[buffer][row + i * side][k], pitch);
        wmma::load_matrix_sync(bs[i], &b[buffer][column + i * side][k], pitch);
      }
#pragma unroll
      for (int i = 0; i < fragments * fragments; ++i)
        wmma::mma_sync(sums[i], as[i / fragments], bs[i % fragments], sums[i]);
    }
  };

  for (int slice = 0; slice < K / depth; ++slice) {
    const int buffer = slice % BUFFERS;
    a_loader.start(a[buffer], slice * depth);
    b_loader.start(b[buffer], slice * depth);
    if (BUFFERS == 2 && slice > 0) multiply(1 - buffer);
    a_loader.finish(a[buffer]);
    b_loader.finish(b[buffer]);
    __syncthreads();
    if (BUFFERS == 1) {
      multiply(0);
      __syncthreads();
    }
  }
  if (BUFFERS == 2) multiply((K / depth - 1) % 2);

  C += (size_t(blockIdx.y) * TILE + row) * N + blockIdx.x * TILE + column;
#pragma unroll
  for (int i = 0; i < fragments * fragments; ++i)
    store_rounded(C + i / fragments * side * N + i % fragments * side, N, sums[i], scratch[warp]);
}
