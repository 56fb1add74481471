#pragma once

// What weight formats share. Each packs 16 columns by 128 of K, with their scales, into one record
// of the same size as in the plain layout, and decodes a record without rounding. reference.cu
// defines the plain layouts.

#include "../common/vector.cuh"
#include "fragments.cuh"

// The plain weights under one record. Whatever is past N or K packs as zeros.
struct Patch {
  const unsigned* codes;
  const void* scales;
  int N, K;
  int tile, group;
  const unsigned char* zeros = nullptr;

  __device__ bool has(int column, int depth) const {
    return tile * tile_columns + column < N && group * group_depth + depth < K;
  }

  // Of a four-bit format.
  __device__ unsigned code(int column, int depth) const {
    const size_t index = size_t(tile * tile_columns + column) * K + group * group_depth + depth;
    return codes[index / 8] >> index % 8 * 4 & 15;
  }

  // From an array with one value for every `shared_by` weights along K.
  template <class Value>
  __device__ Value shared(const void* values, int column, int depth, int shared_by) const {
    if (!has(column, depth)) return Value{};
    const size_t row = size_t(tile * tile_columns + column) * ceil_div(K, shared_by);
    return static_cast<const Value*>(values)[row + (group * group_depth + depth) / shared_by];
  }
};

__device__ inline unsigned mask_and_flip(unsigned value, unsigned mask, unsigned flip) {
#ifdef __CUDA_ARCH__
  asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(value) : "r"(mask), "r"(flip));  // one operation
  return value;
#else
  return (value & mask) ^ flip;
#endif
}

// A chunk has a quarter of a column's codes, in a word for every 32 of K. Chunks lie in the same
// order on every device, in which neither NVIDIA's lanes nor AMD's have bank conflicts.
struct NibbleCodes {
  uint4 chunks[4][tile_columns];

  __device__ static int quarter(int lane, int slot) { return Place::depth(lane, 0, slot) / 4; }
  __device__ static int index(int lane, int slot) {
    return Place::column(lane, slot) ^ (quarter(lane, slot) / 2 * 4 + quarter(lane, slot) % 2);
  }

  __device__ unsigned& word(int lane, int which, int slot) {
    return (&chunks[quarter(lane, slot)][index(lane, slot)].x)[which];
  }
  __device__ uint4 load(int lane, int slot) const {
    return load_whole(chunks[quarter(lane, slot)][index(lane, slot)]);
  }
};
