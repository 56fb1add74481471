// A Gated DeltaNet prefill scan, four ways. For each head, row r of its state, and position:
//
//   r *= exp(g);  d = beta * (v[j] - r.k);  r += d * k;  y[j] = r.q / sqrt(128)
//
// They differ only in how they add up a dot product. Every operation has its rounding spelled out,
// so that no compiler fuses one in this kernel and not in that.
#include "../common/warp.cuh"

constexpr int state_size = 128;

struct Scan {
  float* y;          // [positions, heads, 128]
  float* state;      // [heads, 128, 128], updated in place
  float* snapshots;  // [positions, heads, 128, 128], or null
  const float* q;    // [positions, heads, 128], as are k and v
  const float* k;
  const float* v;
  const float* g;  // [positions, heads], as is beta
  const float* beta;
  int positions;
  int heads;
};

// A row is spread over 128 / OWNED threads, of which this is `thread`. `sum` adds up their terms.
template <int OWNED, class Sum>
__device__ void scan_row(const Scan& scan, int head, int j, int thread, Sum sum) {
  constexpr int stride = state_size / OWNED;
  float* row = scan.state + (head * state_size + j) * state_size + thread;
  float r[OWNED];
#pragma unroll
  for (int i = 0; i < OWNED; ++i) r[i] = row[i * stride];

  for (int position = 0; position < scan.positions; ++position) {
    const int step = position * scan.heads + head;
    const size_t vector = size_t(step) * state_size;
    const float decay = expf(scan.g[step]);
    float k[OWNED];
    float terms[OWNED];
#pragma unroll
    for (int i = 0; i < OWNED; ++i) {
      k[i] = scan.k[vector + thread + i * stride];
      r[i] = __fmul_rn(r[i], decay);
      terms[i] = __fmul_rn(r[i], k[i]);
    }
    const float d = __fmul_rn(scan.beta[step], __fsub_rn(scan.v[vector + j], sum(terms)));
#pragma unroll
    for (int i = 0; i < OWNED; ++i) {
      r[i] = __fmaf_rn(d, k[i], r[i]);
      terms[i] = __fmul_rn(r[i], scan.q[vector + thread + i * stride]);
      if (scan.snapshots != nullptr)
        scan.snapshots[(vector + j) * state_size + thread + i * stride] = r[i];
    }
    const float y = sum(terms);
    if (thread == 0) scan.y[vector + j] = __fdiv_rn(y, sqrtf(state_size));
  }
#pragma unroll
  for (int i = 0; i < OWNED; ++i) row[i * stride] = r[i];
}

// Halves `count` terms until one is left. It unrolls where the count is a constant.
__device__ inline float tree_sum(float term, int count) {
  __shared__ float terms[state_size];
  terms[threadIdx.x] = term;
  __syncthreads();
#pragma unroll
  for (int half = count / 2; half > 0; half /= 2) {
    if (threadIdx.x < half)
      terms[threadIdx.x] = __fadd_rn(terms[threadIdx.x], terms[threadIdx.x + half]);
    __syncthreads();
  }
  const float total = terms[0];
  __syncthreads();
  return total;
}

// These three take a block of 128 threads for each row, with the grid (128, heads).

__global__ void baseline(Scan scan) {
  scan_row<1>(scan, blockIdx.y, blockIdx.x, threadIdx.x,
              [](const float* term) { return tree_sum(*term, blockDim.x); });
}

__global__ void unrolled(Scan scan) {
  scan_row<1>(scan, blockIdx.y, blockIdx.x, threadIdx.x,
              [](const float* term) { return tree_sum(*term, state_size); });
}

// As accurate as the others, but not the same bits.
__global__ void left_to_right(Scan scan) {
  scan_row<1>(scan, blockIdx.y, blockIdx.x, threadIdx.x, [](const float* term) {
    __shared__ float terms[state_size];
    terms[threadIdx.x] = *term;
    __syncthreads();
    float total = 0;
    for (const float other : terms) total = __fadd_rn(total, other);
    __syncthreads();
    return total;
  });
}

// A warp for each row, with the grid (128 / WARPS, heads). A lane's four terms are 32 apart, so the
// tree's first two levels are its own, and the other five are shuffles.
template <int WARPS>
__global__ void __launch_bounds__(WARPS* warp_lanes) warp(Scan scan) {
  scan_row<4>(
      scan, blockIdx.y, blockIdx.x * WARPS + threadIdx.x / warp_lanes, threadIdx.x % warp_lanes,
      [](const float* terms) {
        return warp_sum(__fadd_rn(__fadd_rn(terms[0], terms[2]), __fadd_rn(terms[1], terms[3])));
      });
}

// Scales rows of 128 to length 1, with a block of 128 threads for each.
__global__ void normalise(float* rows) {
  float& value = rows[size_t(blockIdx.x) * state_size + threadIdx.x];
  value /= sqrtf(tree_sum(value * value, state_size));
}
