#include "halves.cuh"

// A warp for each token.
template <int WIDTH>
__global__ void embedding_forward(__half* y, const __half* table, const int* indices, int tokens) {
  if (warp_index() >= tokens) return;
  Row<WIDTH>(table + size_t(indices[warp_index()]) * WIDTH).store(y + warp_index() * WIDTH);
}

// A warp for each row of the table gathers the tokens that used it, in their order. With no
// atomics, repeated indices give the same sum every time.
template <int WIDTH>
__global__ void embedding_backward(__half* dtable, const __half* dy, const int* indices, int tokens,
                                   int vocabulary) {
  if (warp_index() >= vocabulary) return;
  Row<WIDTH> total;
  for (int first = 0; first < tokens; first += warp_lanes) {
    const int token = first + threadIdx.x % warp_lanes;
    for (unsigned users = __ballot_sync(~0u, token < tokens && indices[token] == warp_index());
         users != 0; users &= users - 1) {
      Row<WIDTH> gradient(dy + size_t(first + __ffs(users) - 1) * WIDTH);
      total.for_each([&](int i) { total[i] += gradient[i]; });
    }
  }
  total.store(dtable + warp_index() * WIDTH);
}
