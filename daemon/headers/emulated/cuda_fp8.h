#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

using __nv_fp8_storage_t = unsigned char;
using __nv_fp8x2_storage_t = unsigned short;
using __nv_fp8x4_storage_t = unsigned int;
using __nv_fp8_e4m3 = kjit_emulated::Small<kjit::narrow::F8e4m3, __nv_fp8_storage_t>;
using __nv_fp8_e5m2 = kjit_emulated::Small<kjit::narrow::F8e5m2, __nv_fp8_storage_t>;

namespace kjit_emulated {

template <class Element, class Floats, class Bits>
struct Packed {
  Packed() = default;
  KJIT_PORTABLE explicit Packed(Floats values) : __x(0) {
    const auto* items = reinterpret_cast<const float*>(&values);
    for (unsigned i = 0; i < sizeof(Bits); ++i) __x |= Bits(Element(items[i]).__x) << 8 * i;
  }
  KJIT_PORTABLE explicit operator Floats() const {
    Floats values;
    auto* items = reinterpret_cast<float*>(&values);
    for (unsigned i = 0; i < sizeof(Bits); ++i) items[i] = Element::from_bits(__x >> 8 * i);
    return values;
  }

  Bits __x;
};

}  // namespace kjit_emulated

using __nv_fp8x2_e4m3 = kjit_emulated::Packed<__nv_fp8_e4m3, float2, __nv_fp8x2_storage_t>;
using __nv_fp8x2_e5m2 = kjit_emulated::Packed<__nv_fp8_e5m2, float2, __nv_fp8x2_storage_t>;
using __nv_fp8x4_e4m3 = kjit_emulated::Packed<__nv_fp8_e4m3, float4, __nv_fp8x4_storage_t>;
using __nv_fp8x4_e5m2 = kjit_emulated::Packed<__nv_fp8_e5m2, float4, __nv_fp8x4_storage_t>;

// Only the saturating conversion is offered, so that asking for __NV_NOSAT does not compile.
enum __nv_saturation_t { __NV_SATFINITE = 1 };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

KJIT_PORTABLE __nv_fp8_storage_t __nv_cvt_float_to_fp8(float value, __nv_saturation_t,
                                                       __nv_fp8_interpretation_t format) {
  return format == __NV_E4M3 ? __nv_fp8_e4m3(value).__x : __nv_fp8_e5m2(value).__x;
}

__device__ inline __half __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t bits,
                                                 __nv_fp8_interpretation_t format) {
  return __float2half(format == __NV_E4M3 ? float(__nv_fp8_e4m3::from_bits(bits))
                                          : float(__nv_fp8_e5m2::from_bits(bits)));
}
