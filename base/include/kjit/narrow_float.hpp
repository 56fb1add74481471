#pragma once

// Conversions for floating-point types narrower than float. The client, the kernels that fill and
// compare buffers, and the host back end all compile this file, so they round alike. It therefore
// includes nothing.

#if defined(__CUDACC_RTC__)
#define KJIT_PORTABLE __device__ inline
#elif defined(__CUDACC__) || defined(__HIP__)
#define KJIT_PORTABLE __attribute__((host, device)) inline
#else
#define KJIT_PORTABLE inline
#endif

namespace kjit::narrow {

template <class To, class From>
KJIT_PORTABLE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From), "the sizes must match");
  To to;
#if defined(__CUDACC_RTC__)
  memcpy(&to, &from, sizeof(To));
#else
  __builtin_memcpy(static_cast<void*>(&to), &from, sizeof(To));
#endif
  return to;
}

enum class Specials {
  ieee,  // the top exponent holds infinities and NaNs
  fn,    // no infinities; all ones is NaN
  fnuz,  // no infinities; the pattern of -0 is NaN
};

template <int ExponentBits, int MantissaBits, Specials Kind>
struct Format {
  static constexpr int bias = (1 << (ExponentBits - 1)) - (Kind == Specials::fnuz ? 0 : 1);
  static constexpr unsigned sign_bit = 1U << (ExponentBits + MantissaBits);
  static constexpr unsigned nan = Kind == Specials::fnuz ? sign_bit : sign_bit - 1;
  static constexpr unsigned infinity = sign_bit - (1U << MantissaBits);  // ieee only
  static constexpr unsigned largest =
      Kind == Specials::ieee ? infinity - 1 : sign_bit - (Kind == Specials::fn ? 2 : 1);

  // Rounds to nearest, ties to even. As in CUDA, 8-bit formats saturate and wider ones overflow.
  KJIT_PORTABLE static unsigned encode(double value) {
    using Wide = unsigned long long;
    const Wide bits = bit_cast<Wide>(value);
    const Wide magnitude = bits & ~(Wide{1} << 63);
    if (magnitude > Wide{0x7ff} << 52) return nan;

    const int exponent = static_cast<int>(magnitude >> 52) - 1023 + bias;
    const int dropped = 52 - MantissaBits + (exponent < 1 ? 1 - exponent : 0);
    Wide code = 0;
    if (dropped < 54) {
      const Wide significand = (magnitude & ((Wide{1} << 52) - 1)) | Wide{1} << 52;
      const Wide odd = (significand >> dropped) & 1;
      code = (significand + (Wide{1} << (dropped - 1)) - 1 + odd) >> dropped;
      // The leading one, and any carry out of the rounding, add into the exponent field.
      if (exponent > 1) code += static_cast<Wide>(exponent - 1) << MantissaBits;
    }
    if (code > largest) code = ExponentBits + MantissaBits < 8 ? largest : infinity;
    const bool negative = bits >> 63 != 0 && (Kind != Specials::fnuz || code != 0);
    return static_cast<unsigned>(code) | (negative ? sign_bit : 0);
  }

  KJIT_PORTABLE static float decode(unsigned code) {
    if constexpr (ExponentBits == 8) {
      return bit_cast<float>(code << (23 - MantissaBits));
    } else {
      const unsigned magnitude = code & (sign_bit - 1);
      const unsigned sign = (code & sign_bit) != 0 ? 0x80000000U : 0;
      if (Kind == Specials::ieee && magnitude == infinity)
        return bit_cast<float>(sign | 0x7f800000);
      if (magnitude > largest || code == nan) return bit_cast<float>(0x7fc00000U);
      if (magnitude >> MantissaBits == 0) {
        const auto step = bit_cast<float>(sign | unsigned{128 - bias - MantissaBits} << 23);
        return static_cast<float>(magnitude) * step;
      }
      const unsigned rebiased = (magnitude << (23 - MantissaBits)) + (unsigned{127 - bias} << 23);
      return bit_cast<float>(sign | rebiased);
    }
  }
};

using F16 = Format<5, 10, Specials::ieee>;
using Bf16 = Format<8, 7, Specials::ieee>;
using F8e4m3 = Format<4, 3, Specials::fn>;
using F8e5m2 = Format<5, 2, Specials::ieee>;
using F8e4m3fnuz = Format<4, 3, Specials::fnuz>;

}  // namespace kjit::narrow
