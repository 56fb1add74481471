#pragma once

#include <cuda_fp16.h>

// How an operand's element (i, k) is stored, where i is a row of A or a column of B.
enum class Major { k, i };

constexpr int tiled_depth = 16;
constexpr int tiled_side = 16;  // threads

template <Major ORDER, int TILE>
__device__ void stage_tile(float (&tile)[tiled_depth][TILE + 4], const __half* matrix, int first,
                           int size, int first_k, int K) {
#pragma unroll
  for (int pass = 0; pass < TILE / tiled_side; ++pass) {
    const int index = pass * tiled_side * tiled_side + threadIdx.x;
    const int i = ORDER == Major::k ? index / tiled_depth : index % TILE;
    const int k = ORDER == Major::k ? index % tiled_depth : index / TILE;
    const size_t place = ORDER == Major::k ? size_t(first + i) * K + first_k + k
                                           : size_t(first_k + k) * size + first + i;
    tile[k][i] = first + i < size && first_k + k < K ? __half2float(matrix[place]) : 0;
  }
}

// C[M, N] = A B in plain f32 arithmetic, for any sizes. A block of 256 threads makes a square of
// side TILE, with the grid (ceil(N / TILE), ceil(M / TILE)).
template <int TILE, Major A_ORDER, Major B_ORDER>
__device__ void multiply_tiled(__half* C, const __half* A, const __half* B, int M, int N, int K) {
  constexpr int patch = TILE / tiled_side;  // a thread's square
  __shared__ __align__(16) float a[tiled_depth][TILE + 4];
  __shared__ __align__(16) float b[tiled_depth][TILE + 4];
  const int row = threadIdx.x / tiled_side * patch;
  const int column = threadIdx.x % tiled_side * patch;
  float sums[patch][patch] = {};
  for (int first_k = 0; first_k < K; first_k += tiled_depth) {
    stage_tile<A_ORDER, TILE>(a, A, blockIdx.y * TILE, M, first_k, K);
    stage_tile<B_ORDER, TILE>(b, B, blockIdx.x * TILE, N, first_k, K);
    __syncthreads();
#pragma unroll
    for (int k = 0; k < tiled_depth; ++k) {
#pragma unroll
      for (int i = 0; i < patch * patch; ++i)
        sums[i / patch][i % patch] += a[k][row + i / patch] * b[k][column + i % patch];
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < patch * patch; ++i) {
    const int m = blockIdx.y * TILE + row + i / patch;
    const int n = blockIdx.x * TILE + column + i % patch;
    if (m < M && n < N) C[size_t(m) * N + n] = __float2half(sums[i / patch][i % patch]);
  }
}
