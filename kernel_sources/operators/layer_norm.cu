// LayerNorm along rows, with a warp for each.
#include "halves.cuh"

constexpr float epsilon = 1e-5f;

// Gives the row a mean of 0 and a variance of 1. Returns what it subtracted and multiplied by.
template <int WIDTH>
__device__ float2 standardise(Row<WIDTH>& row) {
  const float mean = row.sum([&](int i) { return row[i]; }) / WIDTH;
  row.for_each([&](int i) { row[i] -= mean; });
  const float scale = rsqrtf(row.sum([&](int i) { return row[i] * row[i]; }) / WIDTH + epsilon);
  row.for_each([&](int i) { row[i] *= scale; });
  return make_float2(mean, scale);
}

template <int WIDTH>
__global__ void layer_norm_forward(__half* y, const __half* x, const __half* gamma,
                                   const __half* beta, int rows) {
  if (warp_index() >= rows) return;
  Row<WIDTH> row(x + warp_index() * WIDTH);
  Row<WIDTH> gain(gamma);
  Row<WIDTH> bias(beta);
  standardise(row);
  row.for_each([&](int i) { row[i] = row[i] * gain[i] + bias[i]; });
  row.store(y + warp_index() * WIDTH);
}

// The backward pass's first step. It leaves each row's statistics for the second.
template <int WIDTH>
__global__ void layer_norm_grad_x(__half* dx, float2* statistics, const __half* dy, const __half* x,
                                  const __half* gamma, int rows) {
  if (warp_index() >= rows) return;
  Row<WIDTH> row(x + warp_index() * WIDTH);
  Row<WIDTH> gradient(dy + warp_index() * WIDTH);
  Row<WIDTH> gain(gamma);
  const float2 found = standardise(row);
  if (threadIdx.x % warp_lanes == 0) statistics[warp_index()] = found;
  row.for_each([&](int i) { gradient[i] *= gain[i]; });
  const float mean = row.sum([&](int i) { return gradient[i]; }) / WIDTH;
  const float slope = row.sum([&](int i) { return gradient[i] * row[i]; }) / WIDTH;
  row.for_each([&](int i) { gradient[i] = found.y * (gradient[i] - mean - slope * row[i]); });
  gradient.store(dx + warp_index() * WIDTH);
}

// A warp for each column.
__global__ void layer_norm_grad_affine(__half* dgamma, __half* dbeta, const float2* statistics,
                                       const __half* dy, const __half* x, int rows, int width) {
  const size_t column = warp_index();
  if (column >= width) return;
  float gain = 0;
  float bias = 0;
  for (size_t row = threadIdx.x % warp_lanes; row < rows; row += warp_lanes) {
    const float gradient = __half2float(dy[row * width + column]);
    gain +=
        gradient * (__half2float(x[row * width + column]) - statistics[row].x) * statistics[row].y;
    bias += gradient;
  }
  gain = warp_sum(gain);
  bias = warp_sum(bias);
  if (threadIdx.x % warp_lanes != 0) return;
  dgamma[column] = __float2half(gain);
  dbeta[column] = __float2half(bias);
}
