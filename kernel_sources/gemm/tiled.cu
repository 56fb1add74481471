// The first rung: no tensor cores, and portable. Like all the rungs it computes C[M, N] = A B' from
// A[M, K] and B[N, K] in fp16, accumulating in f32.
#include "tiled.cuh"

template <int TILE>
__global__ void __launch_bounds__(tiled_side* tiled_side)
    tiled(__half* C, const __half* A, const __half* B, int M, int N, int K) {
  multiply_tiled<TILE, Major::k, Major::k>(C, A, B, M, N, K);
}
