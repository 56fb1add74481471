#pragma once

// MXFP4 and trellis weights, which are decoded to fp8.

#include <cuda_fp16.h>

#include "fp8.cuh"
#include "records.cuh"

// The logic unit is what bounds every decoder, and the multiplier has time to spare. So this shifts
// up with a multiply, and then down, in place of a shift and a mask.
template <int FIRST, int COUNT>
__device__ unsigned bits_of(unsigned word) {
#ifdef __CUDA_ARCH__
  if constexpr (FIRST > 0) {
    asm("mul.lo.u32 %0, %0, %1;" : "+r"(word) : "n"(1 << (32 - FIRST - COUNT)));
    return word >> (32 - COUNT);
  }
#endif
  return word >> FIRST & ((1 << COUNT) - 1);
}

// A group's four scales become the largest of them, and for each step a shift that goes into the
// exponents of e5m2 weights. A step whose scale is over 2^26 below the largest counts as zero.
struct Mxfp4 {
  using Decoded = Weights<Operand::e5m2>;
  static constexpr float unit = 0x1p-13f;
  static constexpr int max_shift = 26;
  // In bits, between the magnitudes of neighbours and between those of a word's halves. AMD's table
  // look-up takes its indices from bytes, and NVIDIA's from nibbles.
#ifdef __AMDGCN__
  static constexpr int index_stride = 8, half_stride = 4;
#else
  static constexpr int index_stride = 4, half_stride = 16;
#endif

  struct Record {
    NibbleCodes codes;
    unsigned scales[tile_columns];  // the largest as an f32, with the shifts for its mantissa
  };

  // The magnitudes stay in their nibbles, to index a table. The signs of the first half move to the
  // top of each byte, and those of the second to the top of each low nibble.
  __device__ static void pack(Record& record, const Patch& patch, int lane) {
    for (int slot = 0; slot < slots; ++slot) {
      const int column = Place::column(lane, slot);
      const auto exponent = [&](int step) -> int {
        return patch.shared<unsigned char>(patch.scales, column, step * step_bytes, step_bytes);
      };
      const int largest = max(max(exponent(0), exponent(1)), max(exponent(2), exponent(3)));
      unsigned scales = largest << 23;
      for (int step = 0; step < line_steps; ++step) {
        const int shift = max_shift - (largest - exponent(step));
        unsigned word = 0;
        for (int i = 0; i < 8; ++i) {
          const int depth = step * step_bytes + Place::depth(lane, i / 4, slot) + i % 4;
          unsigned code = shift >= 0 && patch.has(column, depth) ? patch.code(column, depth) : 0;
          if (is_fnuz && code == 8) code = 0;  // -0
          word |= (code & 7) << (i % 4 * index_stride + i / 4 * half_stride) |
                  code >> 3 << (i % 4 * 8 + (i < 4 ? 7 : 3));
        }
        record.codes.word(lane, step, slot) = word;
        scales |= max(shift, 0) << 5 * step;
      }
      if (Place::depth(lane, 0, slot) == 0) record.scales[column] = scales;
    }
  }

  __device__ static void decode(Decoded& weights, const Record& record, int lane) {
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
      const uint4 words = record.codes.load(lane, slot);
      const unsigned scales = record.scales[Place::column(lane, slot)];
      const unsigned shifts[] = {bits_of<0, 5>(scales), bits_of<5, 5>(scales),
                                 bits_of<10, 5>(scales), bits_of<15, 5>(scales)};
#pragma unroll
      for (int step = 0; step < line_steps; ++step) {
        // 0, 0.5, 1, 1.5 and 2, 3, 4, 6, from the least exponent of e5m2.
        const unsigned low = 0x0a080400 + shifts[step] * 0x04040400;
        const unsigned high = 0x12100e0c + shifts[step] * 0x04040404;
        const unsigned word = (&words.x)[step];
        const unsigned magnitudes = word & 0x77777777;
        weights.words[step][slot] = look_up(low, high, magnitudes) | (word & 0x80808080);
        weights.words[step][slots + slot] =
            look_up(low, high, magnitudes >> half_stride) | (word << 4 & 0x80808080);
      }
      weights.scales[0][slot] = __uint_as_float(scales & 0x7f800000);
    }
  }

  // The bytes of a table of eight that the first four indices name.
  __device__ static unsigned look_up(unsigned low, unsigned high, unsigned indices) {
#if defined(__CUDA_ARCH__)
    unsigned bytes;  // __byte_perm would mask the indices again
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"(low), "r"(high), "r"(indices));
    return bytes;
#elif defined(__AMDGCN__)
    return __builtin_amdgcn_perm(high, low, indices & 0x07070707);
#else
    return __byte_perm(low, high, indices);
#endif
  }
};

// MUL24 splits the state's product in two, for devices whose 24-bit multiply is the fast one.
template <int BITS, bool MUL24 = false>
struct Trellis {
  using Decoded = Weights<Operand::e4m3>;
  static constexpr float unit = 1;
  static constexpr int stream_words = 256 * BITS / 32;

  // The streams of four tiles are interleaved, so that one load brings the same word of each. On
  // AMD such loads would have bank conflicts.
#ifdef __AMDGCN__
  using Words = uint1;
#else
  using Words = uint4;
#endif
  static constexpr int interleaved = sizeof(Words) / 4;
  static constexpr int tiles = group_depth / 16;

  struct alignas(16) Record {
    Words streams[tiles / interleaved][stream_words];
  };

  __device__ static void pack(Record& record, const Patch& patch, int lane) {
    if (lane >= stream_words) return;
    for (int i = 0; i < tiles; ++i) {
      const size_t stream = size_t(patch.tile) * (patch.K / 16) + patch.group * tiles + i;
      (&record.streams[i / interleaved][lane].x)[i % interleaved] =
          patch.has(0, 16 * i) ? patch.codes[stream * stream_words + lane] : 0;
    }
  }

  __device__ static __half weight(unsigned state) {
    constexpr unsigned multiplier = 0xcbac1fed;
    const unsigned product =
        MUL24 ? __umul24(state, multiplier & 0xffffff) + (__umul24(state, multiplier >> 24) << 24)
              : state * multiplier;
    const unsigned halves = mask_and_flip(product, 0x8fff8fff, 0x3b603b60);
    const __half2 both = reinterpret_cast<const __half2&>(halves);
    return __low2half(__hadd2(__half2half2(__low2half(both)), __half2half2(__high2half(both))));
  }

  // The weights of two windows.
  template <int FIRST_BIT>
  __device__ static __half2 pair(unsigned windows) {
    return __halves2half2(weight(bits_of<FIRST_BIT, 16>(windows)),
                          weight(bits_of<FIRST_BIT + BITS, 16>(windows)));
  }

  __device__ static void decode(Decoded& weights, const Record& record, int lane) {
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
      const int first_bit = (16 * Place::column(lane, slot) + Place::depth(lane, 0, slot)) * BITS;
#pragma unroll
      for (int first = 0; first < tiles; first += interleaved) {
        const Words low = record.streams[first / interleaved][first_bit / 32];
        const Words high = record.streams[first / interleaved][(first_bit / 32 + 1) % stream_words];
#pragma unroll
        for (int i = 0; i < interleaved; ++i) {
          const unsigned windows = __funnelshift_r((&low.x)[i], (&high.x)[i], first_bit);
          unsigned& word = weights.words[(first + i) / 2][(first + i) % 2 * slots + slot];
          round_to_e4m3<false>(word, pair<0>(windows));
          round_to_e4m3<true>(word, pair<2 * BITS>(windows));
        }
      }
      weights.scales[0][slot] = 1;
    }
  }
};
