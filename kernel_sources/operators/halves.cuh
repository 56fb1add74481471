#pragma once

#include <cuda_fp16.h>

#include "../common/warp.cuh"

// COUNT neighbouring fp16 values, moved in one access and worked on in f32.
template <int COUNT = 8>
struct Floats {
  struct alignas(2 * COUNT) Packed {
    __half2 pairs[COUNT / 2];
  };

  float values[COUNT];

  __device__ float& operator[](int i) { return values[i]; }
  __device__ float operator[](int i) const { return values[i]; }

  __device__ static Floats load(const __half* from) {
    const Packed packed = *reinterpret_cast<const Packed*>(from);
    Floats floats;
#pragma unroll
    for (int i = 0; i < COUNT; i += 2) {
      const float2 pair = __half22float2(packed.pairs[i / 2]);
      floats[i] = pair.x;
      floats[i + 1] = pair.y;
    }
    return floats;
  }

  __device__ void store(__half* to) const {
    Packed packed;
#pragma unroll
    for (int i = 0; i < COUNT; i += 2)
      packed.pairs[i / 2] = __floats2half2_rn(values[i], values[i + 1]);
    *reinterpret_cast<Packed*>(to) = packed;
  }
};

__device__ inline size_t thread_index() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline size_t warp_index() { return thread_index() / warp_lanes; }

// A lane's share of a row that one warp holds. WIDTH is a multiple of 256.
template <int WIDTH>
struct Row {
  static_assert(WIDTH % (8 * warp_lanes) == 0);
  static constexpr int size = WIDTH / warp_lanes;

  Floats<> chunks[size / 8];

  __device__ float& operator[](int i) { return chunks[i / 8][i % 8]; }

  __device__ static int offset(int chunk) {
    return (chunk * warp_lanes + threadIdx.x % warp_lanes) * 8;
  }

  __device__ Row() : chunks() {}

  __device__ explicit Row(const __half* from) {
#pragma unroll
    for (int i = 0; i < size / 8; ++i) chunks[i] = Floats<>::load(from + offset(i));
  }

  __device__ void store(__half* to) const {
#pragma unroll
    for (int i = 0; i < size / 8; ++i) chunks[i].store(to + offset(i));
  }

  template <class Work>
  __device__ static void for_each(Work work) {
#pragma unroll
    for (int i = 0; i < size; ++i) work(i);
  }

  // Over the whole row.
  template <class Term>
  __device__ static float sum(Term term) {
    float total = 0;
    for_each([&](int i) { total += term(i); });
    return warp_sum(total);
  }
};
