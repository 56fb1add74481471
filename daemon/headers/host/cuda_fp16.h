#pragma once

#include <kjit/small_float.h>

namespace kjit_emulated {

struct HalfFormat : kjit::narrow::F16 {
#if defined(__F16C__) && defined(__FLT16_MANT_DIG__)
  static float decode(unsigned short code) { return kjit::narrow::bit_cast<_Float16>(code); }
#endif
};

}  // namespace kjit_emulated

using __half = kjit_emulated::Small<kjit_emulated::HalfFormat, unsigned short>;
using __half2 = kjit_emulated::Pair<__half>;
using half = __half;
using half2 = __half2;

KJIT_SMALL_FLOAT_INTRINSICS(__half, __half2, half, half2)
