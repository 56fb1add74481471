// A small tensor-core GEMM, for timing the compiler: a warp computes TILES tiles of 16 by 16.
#include <mma.h>

template <int WARPS, int TILES, int UNROLL>
__global__ void __launch_bounds__(32 * WARPS)
    gemm(float* c, const half* a, const half* b, int N, int K) {
  namespace wmma = nvcuda::wmma;
  const int row = (blockIdx.y * WARPS + threadIdx.x / 32) * 16;
  const int column = blockIdx.x * TILES * 16;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums[TILES];
  for (auto& sum : sums) wmma::fill_fragment(sum, 0);
#pragma unroll UNROLL
  for (int k = 0; k < K; k += 16) {
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> left;
    wmma::load_matrix_sync(left, a + row * K + k, K);
    for (int tile = 0; tile < TILES; ++tile) {
      wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> right;
      wmma::load_matrix_sync(right, b + (column + 16 * tile) * K + k, K);
      wmma::mma_sync(sums[tile], left, right, sums[tile]);
    }
  }
  for (int tile = 0; tile < TILES; ++tile) {
    wmma::store_matrix_sync(c + row * N + column + 16 * tile, sums[tile], N, wmma::mem_row_major);
  }
}
