#pragma once

#include <kjit/narrow_float.hpp>

// CUDA's narrow floating-point types in software: each operation goes through float.
namespace kjit_emulated {

template <class Format, class Bits>
struct Small {
  Small() = default;
  KJIT_PORTABLE Small(double value) : __x(static_cast<Bits>(Format::encode(value))) {}
  KJIT_PORTABLE operator float() const { return Format::decode(__x); }

  KJIT_PORTABLE static Small from_bits(Bits bits) { return kjit::narrow::bit_cast<Small>(bits); }

  Bits __x;
};

template <class Element>
struct alignas(2 * sizeof(Element)) Pair {
  Pair() = default;
  KJIT_PORTABLE Pair(Element low, Element high) : x(low), y(high) {}

  Element x, y;
};

// Both sides must have the type already, so that `h * 2.0f` is float arithmetic and not ambiguous.
#define KJIT_ARITHMETIC(op)                                                                     \
  template <class Format, class Bits>                                                           \
  KJIT_PORTABLE Small<Format, Bits> operator op(Small<Format, Bits> a, Small<Format, Bits> b) { \
    return float(a) op float(b);                                                                \
  }                                                                                             \
  template <class Format, class Bits, class Other>                                              \
  KJIT_PORTABLE Small<Format, Bits>& operator op##=(Small<Format, Bits>& a, Other b) {          \
    return a = a op Small<Format, Bits>(b);                                                     \
  }                                                                                             \
  template <class Element>                                                                      \
  KJIT_PORTABLE Pair<Element> operator op(Pair<Element> a, Pair<Element> b) {                   \
    return {a.x op b.x, a.y op b.y};                                                            \
  }                                                                                             \
  template <class Element>                                                                      \
  KJIT_PORTABLE Pair<Element>& operator op##=(Pair<Element>& a, Pair<Element> b) {              \
    return a = a op b;                                                                          \
  }
KJIT_ARITHMETIC(+)
KJIT_ARITHMETIC(-)
KJIT_ARITHMETIC(*)
KJIT_ARITHMETIC(/)
#undef KJIT_ARITHMETIC

template <class Format, class Bits>
KJIT_PORTABLE Small<Format, Bits> operator-(Small<Format, Bits> a) {
  return -float(a);
}

}  // namespace kjit_emulated

// The intrinsics that half and bfloat16 share. `name` and `name2` are as in __float2half,
// __half22float2.
#define KJIT_SMALL_FLOAT_INTRINSICS(One, Two, name, name2)                                    \
  KJIT_PORTABLE float __##name##2float(One a) { return a; }                                   \
  KJIT_PORTABLE One __float2##name(float a) { return a; }                                     \
  KJIT_PORTABLE One __float2##name##_rn(float a) { return a; }                                \
  KJIT_PORTABLE One __double2##name(double a) { return a; }                                   \
  KJIT_PORTABLE One __int2##name##_rn(int a) { return a; }                                    \
  KJIT_PORTABLE One __ushort_as_##name(unsigned short a) { return One::from_bits(a); }        \
  KJIT_PORTABLE One __short_as_##name(short a) { return One::from_bits(a); }                  \
  KJIT_PORTABLE unsigned short __##name##_as_ushort(One a) { return a.__x; }                  \
  KJIT_PORTABLE short __##name##_as_short(One a) { return a.__x; }                            \
  KJIT_PORTABLE float2 __##name2##2float2(Two a) { return {float(a.x), float(a.y)}; }         \
  KJIT_PORTABLE Two __float22##name2##_rn(float2 a) { return {a.x, a.y}; }                    \
  KJIT_PORTABLE Two __floats2##name2##_rn(float a, float b) { return {a, b}; }                \
  KJIT_PORTABLE Two __float2##name2##_rn(float a) { return {a, a}; }                          \
  KJIT_PORTABLE Two __halves2##name2(One a, One b) { return {a, b}; }                         \
  KJIT_PORTABLE Two make_##name2(One a, One b) { return {a, b}; }                             \
  KJIT_PORTABLE Two __##name##2##name2(One a) { return {a, a}; }                              \
  KJIT_PORTABLE One __low2##name(Two a) { return a.x; }                                       \
  KJIT_PORTABLE One __high2##name(Two a) { return a.y; }                                      \
  KJIT_PORTABLE float __low2float(Two a) { return a.x; }                                      \
  KJIT_PORTABLE float __high2float(Two a) { return a.y; }                                     \
  KJIT_PORTABLE One __hadd(One a, One b) { return a + b; }                                    \
  KJIT_PORTABLE One __hsub(One a, One b) { return a - b; }                                    \
  KJIT_PORTABLE One __hmul(One a, One b) { return a * b; }                                    \
  KJIT_PORTABLE One __hdiv(One a, One b) { return a / b; }                                    \
  KJIT_PORTABLE One __hneg(One a) { return -a; }                                              \
  KJIT_PORTABLE One __habs(One a) { return __builtin_fabsf(a); }                              \
  KJIT_PORTABLE One __hfma(One a, One b, One c) { return double(a) * double(b) + double(c); } \
  KJIT_PORTABLE One __hmax(One a, One b) { return __builtin_fmaxf(a, b); }                    \
  KJIT_PORTABLE One __hmin(One a, One b) { return __builtin_fminf(a, b); }                    \
  KJIT_PORTABLE One hsqrt(One a) { return __builtin_sqrtf(a); }                               \
  KJIT_PORTABLE One hexp(One a) { return __builtin_expf(a); }                                 \
  KJIT_PORTABLE bool __heq(One a, One b) { return float(a) == float(b); }                     \
  KJIT_PORTABLE bool __hlt(One a, One b) { return float(a) < float(b); }                      \
  KJIT_PORTABLE bool __hgt(One a, One b) { return float(a) > float(b); }                      \
  KJIT_PORTABLE bool __hle(One a, One b) { return float(a) <= float(b); }                     \
  KJIT_PORTABLE bool __hge(One a, One b) { return float(a) >= float(b); }                     \
  KJIT_PORTABLE Two __hneg2(Two a) { return {-a.x, -a.y}; }                                   \
  KJIT_PORTABLE bool __hisnan(One a) { return __builtin_isnan(float(a)); }                    \
  KJIT_PORTABLE Two __hadd2(Two a, Two b) { return a + b; }                                   \
  KJIT_PORTABLE Two __hsub2(Two a, Two b) { return a - b; }                                   \
  KJIT_PORTABLE Two __hmul2(Two a, Two b) { return a * b; }                                   \
  KJIT_PORTABLE Two __hmax2(Two a, Two b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }    \
  KJIT_PORTABLE Two __hmin2(Two a, Two b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; }    \
  KJIT_PORTABLE Two __hfma2(Two a, Two b, Two c) {                                            \
    return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};                                    \
  }
