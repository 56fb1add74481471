#pragma once

// int4 weights: (code - zero point) * scale, with one of each for every GROUP values of K. Without
// ZEROS, the zero point is 8. kjit.nn packs the same records in Python.

#include <cuda_fp16.h>

#include "fp8.cuh"
#include "records.cuh"

template <int PARTS, bool ZEROS>
struct Int4Record {
  NibbleCodes codes;
  __half scales[PARTS][tile_columns];

  __device__ unsigned zero(int, int) const { return 8; }
};

template <int PARTS>
struct Int4Record<PARTS, true> : Int4Record<PARTS, false> {
  unsigned char zeros[PARTS][tile_columns];

  __device__ unsigned zero(int part, int column) const { return zeros[part][column]; }
};

// A decoder turns a word's eight codes into values of its type, less their zero point and divided
// by its `unit`. `nibble_of(i)` says where the code of the i-th value is.
template <Operand TYPE, bool ZEROS>
struct Int4Decoder;

// The integers 0 to 16, as e4m3 bytes, are that many times 2^-9.
template <bool ZEROS>
struct Int4Decoder<Operand::e4m3, ZEROS> {
  static constexpr float unit = ZEROS ? 0x1p9f : 0x1p8f;
  unsigned zero;

  __device__ static int nibble_of(int i) { return i % 4 * 2 + i / 4; }

  // With no zero points, a value is stored as twice its magnitude, less one if it is negative.
  // Adding 0x81 then restores the one, and sets the sign.
  __device__ static unsigned encode(int code) {
    return ZEROS ? code : code < 8 ? 15 - 2 * code : 2 * code - 16;
  }

  __device__ unsigned expand(unsigned word) const {
    if constexpr (ZEROS) {
      const unsigned biased = (word & 0x0f0f0f0f) + (0x80 - zero) * 0x01010101;
      const unsigned is_negative = ~biased >> 7 & 0x01010101;
      return (biased ^ (0x80808080 + is_negative * 0x7f)) + is_negative;
    }
#ifdef __AMDGCN__
    // A 32-bit multiply takes four times as long as a pair of 16-bit ones.
    using Pair = Vector<unsigned short, 2>;
    const auto pair = [](unsigned bits) { return __builtin_bit_cast(Pair, bits); };
    return __builtin_bit_cast(unsigned,
                              pair(word & 0x0f0f0f0f) + pair(word & 0x01010101) * Pair(0x81));
#else
    return (word & 0x0f0f0f0f) + (word & 0x01010101) * 0x81;
#endif
  }

  __device__ unsigned operator()(unsigned word, int i) const { return expand(word >> 4 * i); }
};

// A pair's codes are 16 bits apart, and two pairs lie in the low bytes of a word's halves.
struct PairsOfCodes {
  __device__ static int nibble_of(int i) { return i % 2 * 4 + i / 2; }
  __device__ static unsigned encode(int code) { return code; }
};

// In f16, the bits 0x6400 + n stand for 1024 + n.
template <bool ZEROS>
struct Int4Decoder<Operand::f16, ZEROS> : PairsOfCodes {
  static constexpr float unit = 1;
  unsigned zero;

  __device__ static unsigned fma(unsigned a, unsigned b, unsigned c) {
    const auto pair = [](unsigned bits) { return reinterpret_cast<const __half2&>(bits); };
    const __half2 sum = __hfma2(pair(a), pair(b), pair(c));
    return reinterpret_cast<const unsigned&>(sum);
  }

  __device__ unsigned operator()(unsigned word, int i) const {
    const unsigned biased = mask_and_flip(word >> i / 2 * 8, 0x000f000f << i % 2 * 4, 0x64006400);
    return i % 2 == 0
               ? fma(biased, 0x3c003c00, 0xe400e400 + zero * 0x00010001)   // - (1024 + zero)
               : fma(biased, 0x2c002c00, 0xd400d400 + zero * 0x00100010);  // / 16 - (64 + zero)
  }

  __device__ static unsigned scaled(unsigned pair, __half scale) {
    return fma(pair, __half_as_ushort(scale) * 0x00010001, 0x80008000);
  }
};

#if __CUDA_ARCH__ >= 800
// In bf16, the bits n stand for n times 2^-133, up to n = 256. So a code needs only a mask.
template <bool ZEROS>
struct Int4Decoder<Operand::bf16, ZEROS> : PairsOfCodes {
  static constexpr float unit = 0x1p6f;
  unsigned zero;

  __device__ static unsigned fma(unsigned a, unsigned b, unsigned c) {
    asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    return a;
  }

  __device__ unsigned operator()(unsigned word, int i) const {
    constexpr unsigned power_127 = 0x7f007f00, power_123 = 0x7d007d00, signs = 0x80008000;
    const unsigned offset = ZEROS ? fma(zero * 0x00010001, power_127 | signs, signs) : 0xbe00be00;
    return fma(word >> i / 2 * 8 & 0x000f000f << i % 2 * 4, i % 2 == 0 ? power_127 : power_123,
               offset);
  }

  // The scale has more bits than bf16, so it is the sum of two.
  __device__ static unsigned scaled(unsigned pair, __half scale) {
    const unsigned whole = __float_as_uint(__half2float(scale));
    const unsigned rest =
        __float_as_uint(__half2float(scale) - __uint_as_float(whole & 0xffff0000));
    const auto twice = [](unsigned bits) { return __byte_perm(bits, 0, 0x3232); };
    return fma(pair, twice(whole), fma(pair, twice(rest), 0x80008000));
  }
};
#else
// A small integer in f32 has no bits that bf16 lacks.
template <bool ZEROS>
struct Int4Decoder<Operand::bf16, ZEROS> : PairsOfCodes {
  static constexpr float unit = 1;
  unsigned zero;

  __device__ unsigned operator()(unsigned word, int i) const {
    const unsigned bytes = word >> i % 2 * 4 & 0x0f0f0f0f;
    const auto value = [&](int byte) {
      return __float_as_uint(float(bytes >> 8 * byte & 0xff) - float(zero));
    };
    return value(i / 2) >> 16 | (value(i / 2 + 2) & 0xffff0000);
  }
};
#endif

// With SCALED, `decode` multiplies by the scales too, and rounds. The engine can then add straight
// to the sums, which frees their registers for a taller tile. It needs a 16-bit type and sm_80.
template <Operand TYPE, int GROUP, bool ZEROS, bool SCALED = false>
struct Int4Format {
  static_assert(GROUP == 32 || GROUP == 64 || GROUP == 128);
  static constexpr int parts = group_depth / GROUP;
  static constexpr int word_pieces = 2 * width_of<TYPE>;  // the words that eight codes decode to

  using Decoder = Int4Decoder<TYPE, ZEROS>;
  using Decoded = Weights<TYPE, SCALED ? 0 : parts>;
  using Record = Int4Record<parts, ZEROS>;
  static constexpr float unit = Decoder::unit;

  __device__ static void pack(Record& record, const Patch& patch, int lane) {
    constexpr int piece_values = 8 / word_pieces;
    for (int slot = 0; slot < slots; ++slot) {
      const int column = Place::column(lane, slot);
      for (int which = 0; which < 4; ++which) {
        unsigned word = 0;
        for (int i = 0; i < 8; ++i) {
          const int depth = 32 * which +
                            Place::depth(lane, i / piece_values, slot) / width_of<TYPE> +
                            i % piece_values;
          const int code = patch.has(column, depth) ? patch.code(column, depth) : 8;
          word |= Decoder::encode(code) << 4 * Decoder::nibble_of(i);
        }
        record.codes.word(lane, which, slot) = word;
      }
    }
    for (int part = 0; part < parts && lane < tile_columns; ++part) {
      record.scales[part][lane] = patch.shared<__half>(patch.scales, lane, part * GROUP, GROUP);
      if constexpr (ZEROS)
        record.zeros[part][lane] =
            patch.shared<unsigned char>(patch.zeros, lane, part * GROUP, GROUP);
    }
  }

  __device__ static void decode(Decoded& weights, const Record& record, int lane) {
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
      const int column = Place::column(lane, slot);
      const uint4 words = record.codes.load(lane, slot);
#pragma unroll
      for (int which = 0; which < 4; ++which) {
        const int part = which * parts / 4;
        const __half scale = record.scales[part][column];
        Decoder decoder;
        decoder.zero = record.zero(part, column);
#pragma unroll
        for (int i = 0; i < word_pieces; ++i) {
          unsigned& piece = weights.words[which * word_pieces / 2 + i / 2][i % 2 * slots + slot];
          piece = decoder((&words.x)[which], i);
          if constexpr (SCALED) piece = Decoder::scaled(piece, scale);
        }
        if constexpr (!SCALED) weights.scales[part][slot] = __half2float(scale);
      }
    }
  }
};

using Int4 = Int4Format<Operand::e4m3, 128, false>;
