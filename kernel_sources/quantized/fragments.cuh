#pragma once

// Which weights and which sums a lane holds. Formats decode into these places, and engines multiply
// from them. In this folder a warp is a whole wave, so it has 64 lanes on AMD's CDNA.

#include "../common/warp.cuh"

constexpr int tile_columns = 16;  // a warp's
constexpr int fragment_rows = 16;
constexpr int group_depth = 128;  // of K, in one record of weights
constexpr int fragment_sums = fragment_rows * tile_columns / wave_lanes;  // a lane's
constexpr int slots = 64 / wave_lanes;  // a lane's words in each half of a step

// The matrix cores lay out the bytes along K alike for every type. A group of activations is one
// line of fp8, or two of a 16-bit type.
constexpr int line_bytes = 128;
constexpr int step_bytes = 32;
constexpr int line_steps = line_bytes / step_bytes;

// What weights are decoded to. Activations have the same type, but are e4m3 beside e5m2.
enum class Operand { e4m3, e5m2, f16, bf16 };
template <Operand TYPE>
constexpr int width_of = TYPE < Operand::f16 ? 1 : 2;

template <int BM>
using Sums = float[BM * tile_columns / wave_lanes];  // a lane's, for a block of BM rows

// A lane's weights of one step: by slots * half + slot. A word has neighbours along K.
using StepWords = unsigned[2 * slots];

// A lane's weights of one tile and group. Each of the group's PARTS has scales of its own. There
// are none if the words are scaled already.
template <Operand TYPE, int PARTS = 1>
struct Weights {
  static constexpr Operand type = TYPE;
  static constexpr int parts = PARTS, steps = width_of<TYPE> * line_steps;

  StepWords words[steps];
  float scales[PARTS > 0 ? PARTS : 1][slots];
};

// `depth` is in bytes. `sharing` lanes, this far apart, hold parts of the same columns.
struct Place {
#if __CUDA_ARCH__ >= 800
  // NVIDIA's A operand. Its rows r and r + 8 stand for neighbouring columns, which are then stored
  // together.
  static constexpr int sharing = 4, apart = 1;
  __device__ static int column(int lane, int slot) { return lane / 4 * 2 + slot; }
  __device__ static int depth(int lane, int half, int) { return 16 * half + lane % 4 * 4; }
  __device__ static constexpr int row_of_sum(int lane, int sum) {
    return sum / 4 * 8 + lane % 4 * 2 + sum % 2;
  }
  __device__ static constexpr int slot_of_sum(int sum) { return sum / 2 % 2; }
#else
  // The B operand of gfx12's WMMA and of MFMA, where a lane has one column.
  static constexpr int sharing = wave_lanes / 16, apart = 16;
  __device__ static int column(int lane, int) { return lane % 16; }
  __device__ static int depth(int lane, int half, int slot) {
    return 16 * half + (lane / 16 * slots + slot) * 4;
  }
  __device__ static constexpr int row_of_sum(int lane, int sum) {
    return sum / fragment_sums * fragment_rows + lane / 16 * fragment_sums + sum % fragment_sums;
  }
  __device__ static constexpr int slot_of_sum(int) { return 0; }
#endif
};

// Where a byte of a line is in shared memory. The 16-byte chunks of each row are permuted, so
// that eight rows at one depth fall in different banks. This is Hopper's 128-byte swizzle.
__device__ inline int activation_offset(int row, int depth) {
#ifdef __AMDGCN__
  // A lane's share of 16 bytes is one piece. Its next pieces are moved up to fill a chunk.
  constexpr int piece = 4 * slots, pieces = 16 / piece;
  const int sixteen = depth / 16;
  depth = (sixteen / pieces * pieces + depth % 16 / piece) * 16 + sixteen % pieces * piece +
          depth % piece;
#endif
  return row * line_bytes + (depth ^ row % 8 * 16);
}

// The same from the start of a group, whose lines each have all BM rows.
template <int BM>
__device__ int activation_offset(int row, int step, int depth) {
  return step / line_steps * BM * line_bytes +
         activation_offset(row, step % line_steps * step_bytes + depth);
}
