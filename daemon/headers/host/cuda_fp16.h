#pragma once

#include <kjit/small_float.h>

namespace kjit_emulated {

struct HalfFormat : kjit::narrow::F16 {
#ifdef __F16C__
  // Not through _Float16, which GCC widens to double with a call into its library.
  static float decode(unsigned short code) {
    using Shorts = short __attribute__((vector_size(16)));
    return __builtin_ia32_vcvtph2ps(Shorts{static_cast<short>(code)})[0];
  }
#endif
};

}  // namespace kjit_emulated

using __half = kjit_emulated::Small<kjit_emulated::HalfFormat, unsigned short>;
using __half2 = kjit_emulated::Pair<__half>;
using half = __half;
using half2 = __half2;

KJIT_SMALL_FLOAT_INTRINSICS(__half, __half2, half, half2)
