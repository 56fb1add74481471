#pragma once

// From a warp's sums to C.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "fragments.cuh"

__device__ inline void round_to(__half& to, float value) { to = __float2half(value); }

// On AMD, the stand-in for CUDA's conversion goes through f64, and takes about 100 instructions.
__device__ inline void round_to(__nv_bfloat16& to, float value) {
#ifdef __AMDGCN__
  const unsigned bits = __float_as_uint(value);
  const unsigned short rounded = value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  to = __builtin_bit_cast(__nv_bfloat16, rounded);
#else
  to = __float2bfloat16(value);
#endif
}

__device__ inline __half2 pair_for(const __half*, float x, float y) {
  return __floats2half2_rn(x, y);
}
__device__ inline __nv_bfloat162 pair_for(const __nv_bfloat16*, float x, float y) {
  return __floats2bfloat162_rn(x, y);
}

// One instruction. As a branch, with its address worked out inside, it is ten.
template <class Output>
__device__ void store_if(bool wanted, Output* to, int offset, float x, float y) {
  auto pair = pair_for(to, x, y);
#ifdef __CUDA_ARCH__
  asm volatile(
      "{ .reg .pred wanted; .reg .u64 place; setp.ne.b32 wanted, %0, 0; mad.wide.s32 place, %2, 2, "
      "%1; @wanted st.global.b32 [place], %3; }" ::"r"(int(wanted)),
      "l"(to), "r"(offset), "r"(reinterpret_cast<const unsigned&>(pair)));
#else
  if (wanted) *reinterpret_cast<decltype(pair)*>(to + offset) = pair;
#endif
}

// With ROW_SCALES, each lane holds those of a few rows.
template <class Output, int BM, bool ROW_SCALES>
struct Epilogue {
  static constexpr int lane_columns = Place::slot_of_sum(2) + 1;

  Output* to;            // the lane's first column, in the block's first row
  int rows, columns, N;  // that remain from there
  float row_scales[ceil_div(BM, wave_lanes)] = {};
  Output biases[lane_columns] = {};

  Epilogue() = default;

  // `C` and `scales` start at the block's first row.
  __device__ Epilogue(Output* C, const float* scales, const Output* bias, int block_rows,
                      int column, int width)
      : to(C + column), rows(block_rows), columns(width - column), N(width) {
#pragma unroll
    for (int i = 0; ROW_SCALES && i < ceil_div(BM, wave_lanes); ++i) {
      const int row = i * wave_lanes + threadIdx.x % wave_lanes;
      if (row < rows) row_scales[i] = scales[row];
    }
#pragma unroll
    for (int i = 0; i < lane_columns; ++i) {
      if (bias != nullptr && i < columns) biases[i] = bias[column + i];
    }
  }

  __device__ void store(Sums<BM>& sums, float unit) const {
    constexpr int count = sizeof sums / sizeof(float);
    const int lane = threadIdx.x % wave_lanes;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      if (Place::slot_of_sum(i) == 1) continue;
      float scale = unit;
      if constexpr (ROW_SCALES)
        scale *= __shfl_sync(whole_wave, row_scales[Place::row_of_sum(0, i) / wave_lanes],
                             Place::row_of_sum(lane, i) % wave_lanes);
#pragma unroll
      for (int slot = 0; slot < lane_columns; ++slot)
        sums[i + 2 * slot] = fmaf(sums[i + 2 * slot], scale, float(biases[slot]));
    }
    if (columns <= 0) return;
    if (lane_columns == 2 && N % 2 == 0) {  // sums i and i + 2 are an aligned pair
#pragma unroll
      for (int i = 0; i < count; ++i) {
        const int row = Place::row_of_sum(lane, i);
        if (Place::slot_of_sum(i) == 0) store_if(row < rows, to, row * N, sums[i], sums[i ^ 2]);
      }
      return;
    }
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const int row = Place::row_of_sum(lane, i);
      if (row < rows && Place::slot_of_sum(i) < columns)
        round_to(to[row * N + Place::slot_of_sum(i)], sums[i]);
    }
  }
};
