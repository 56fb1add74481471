// C[M, N] = A[M, K] B[K, N] and its gradients, without tensor cores. Each takes a block of 256
// threads for every 64x64 tile of its output.
#include "../gemm/tiled.cuh"

__global__ void gemm_forward(__half* C, const __half* A, const __half* B, int M, int N, int K) {
  multiply_tiled<64, Major::k, Major::i>(C, A, B, M, N, K);
}

// dA = dC B'
__global__ void gemm_grad_a(__half* dA, const __half* dC, const __half* B, int M, int N, int K) {
  multiply_tiled<64, Major::k, Major::k>(dA, dC, B, M, K, N);
}

// dB = A' dC
__global__ void gemm_grad_b(__half* dB, const __half* A, const __half* dC, int M, int N, int K) {
  multiply_tiled<64, Major::i, Major::i>(dB, A, dC, K, N, M);
}
