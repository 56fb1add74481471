// Softmax along rows, with a warp for each.
#include "halves.cuh"

template <int WIDTH>
__global__ void softmax_forward(__half* y, const __half* logits, int rows) {
  if (warp_index() >= rows) return;
  Row<WIDTH> row(logits + warp_index() * WIDTH);
  float largest = row[0];
  row.for_each([&](int i) { largest = fmaxf(largest, row[i]); });
#pragma unroll
  for (int step = warp_lanes / 2; step > 0; step /= 2)
    largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, step));
  row.for_each([&](int i) { row[i] = __expf(row[i] - largest); });
  const float scale = 1 / row.sum([&](int i) { return row[i]; });
  row.for_each([&](int i) { row[i] *= scale; });
  row.store(y + warp_index() * WIDTH);
}

template <int WIDTH>
__global__ void softmax_backward(__half* dlogits, const __half* dy, const __half* y, int rows) {
  if (warp_index() >= rows) return;
  Row<WIDTH> gradient(dy + warp_index() * WIDTH);
  Row<WIDTH> share(y + warp_index() * WIDTH);
  const float mean = share.sum([&](int i) { return share[i] * gradient[i]; });
  share.for_each([&](int i) { gradient[i] = share[i] * (gradient[i] - mean); });
  gradient.store(dlogits + warp_index() * WIDTH);
}
