#pragma once

// The C library's functions are declared as glibc declares them, and the overloads for float are
// templates, so that a source may still include <cmath>.
namespace kjit_host {
template <class Type>
struct IfFloat {};
template <>
struct IfFloat<float> {
  using type = float;
};
}  // namespace kjit_host

#define KJIT_MATH_1(name)                                \
  extern "C" double name(double) noexcept;               \
  extern "C" float name##f(float) noexcept;              \
  template <class Type>                                  \
  typename kjit_host::IfFloat<Type>::type name(Type a) { \
    return name##f(a);                                   \
  }
#define KJIT_MATH_2(name)                                        \
  extern "C" double name(double, double) noexcept;               \
  extern "C" float name##f(float, float) noexcept;               \
  template <class Type>                                          \
  typename kjit_host::IfFloat<Type>::type name(Type a, Type b) { \
    return name##f(a, b);                                        \
  }
// clang-format off
KJIT_MATH_1(acos) KJIT_MATH_1(asin) KJIT_MATH_1(atan) KJIT_MATH_1(cbrt) KJIT_MATH_1(ceil)
KJIT_MATH_1(cos) KJIT_MATH_1(cosh) KJIT_MATH_1(erf) KJIT_MATH_1(erfc) KJIT_MATH_1(exp)
KJIT_MATH_1(exp2) KJIT_MATH_1(expm1) KJIT_MATH_1(fabs) KJIT_MATH_1(floor) KJIT_MATH_1(log)
KJIT_MATH_1(log10) KJIT_MATH_1(log1p) KJIT_MATH_1(log2) KJIT_MATH_1(rint) KJIT_MATH_1(round)
KJIT_MATH_1(sin) KJIT_MATH_1(sinh) KJIT_MATH_1(sqrt) KJIT_MATH_1(tan) KJIT_MATH_1(tanh)
KJIT_MATH_1(trunc) KJIT_MATH_2(atan2) KJIT_MATH_2(copysign) KJIT_MATH_2(fmax) KJIT_MATH_2(fmin)
KJIT_MATH_2(fmod) KJIT_MATH_2(hypot) KJIT_MATH_2(pow)
#undef KJIT_MATH_1
#undef KJIT_MATH_2

extern "C" {
  // clang-format on
  double fma(double, double, double) noexcept;
  float fmaf(float, float, float) noexcept;
  float ldexpf(float, int) noexcept;
  int printf(const char*, ...);

  // glibc has, or will have, functions of these names.
  inline float __expf(float a) noexcept { return expf(a); }
  inline float __logf(float a) noexcept { return logf(a); }
  inline float __log2f(float a) noexcept { return log2f(a); }
  inline float __sinf(float a) noexcept { return sinf(a); }
  inline float __cosf(float a) noexcept { return cosf(a); }
  inline float __tanf(float a) noexcept { return tanf(a); }
  inline float __tanhf(float a) noexcept { return tanhf(a); }
  inline float __powf(float a, float b) noexcept { return powf(a, b); }
  inline float __exp10f(float a) noexcept { return powf(10, a); }
  inline void __sincosf(float a, float* sine, float* cosine) noexcept {
    *sine = sinf(a), *cosine = cosf(a);
  }
  inline float rsqrtf(float a) noexcept { return 1 / sqrtf(a); }
  inline double rsqrt(double a) noexcept { return 1 / sqrt(a); }
}

template <class Type>
typename kjit_host::IfFloat<Type>::type fma(Type a, Type b, Type c) {
  return fmaf(a, b, c);
}

template <class Type>
typename kjit_host::IfFloat<Type>::type rsqrt(Type a) {
  return rsqrtf(a);
}

// The compiler is told not to contract, so plain operators round once each.
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fdividef(float a, float b) { return a / b; }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline float __frcp_rn(float a) { return 1 / a; }
inline float __fsqrt_rn(float a) { return sqrtf(a); }
inline float __saturatef(float a) { return fminf(fmaxf(a, 0), 1); }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline float __frsqrt_rn(float a) { return static_cast<float>(rsqrt(double{a})); }
inline float normcdff(float a) { return erfcf(-a * 0.70710678F) / 2; }

// Conversions to integers saturate, and take NaN to 0.
inline int __float2int_rz(float a) {
  return a != a ? 0 : static_cast<int>(fmin(fmax(a, -0x1p31), 0x1p31 - 1));
}
inline int __float2int_rn(float a) { return __float2int_rz(rintf(a)); }
inline int __float2int_rd(float a) { return __float2int_rz(floorf(a)); }
inline int __float2int_ru(float a) { return __float2int_rz(ceilf(a)); }
inline unsigned __float2uint_rz(float a) {
  return static_cast<unsigned>(fmin(fmax(a, 0.0), 0x1p32 - 1));
}
inline unsigned __float2uint_rn(float a) { return __float2uint_rz(rintf(a)); }
inline float __uint2float_rn(unsigned a) { return static_cast<float>(a); }
inline float __int2float_rn(int a) { return static_cast<float>(a); }

inline float __int_as_float(int a) { return kjit::narrow::bit_cast<float>(a); }
inline float __uint_as_float(unsigned a) { return kjit::narrow::bit_cast<float>(a); }
inline int __float_as_int(float a) { return kjit::narrow::bit_cast<int>(a); }
inline unsigned __float_as_uint(float a) { return kjit::narrow::bit_cast<unsigned>(a); }
inline double __longlong_as_double(long long a) { return kjit::narrow::bit_cast<double>(a); }
inline long long __double_as_longlong(double a) { return kjit::narrow::bit_cast<long long>(a); }

// Two types, so that std::min is the better match where both are visible.
template <class First, class Second>
constexpr auto min(const First& a, const Second& b) -> decltype(a + b) {
  using Common = decltype(a + b);
  return Common(b) < Common(a) || a != a ? b : a;
}
template <class First, class Second>
constexpr auto max(const First& a, const Second& b) -> decltype(a + b) {
  using Common = decltype(a + b);
  return Common(a) < Common(b) || a != a ? b : a;
}

inline int __popc(unsigned a) { return __builtin_popcount(a); }
inline int __popcll(unsigned long long a) { return __builtin_popcountll(a); }
inline int __clz(int a) { return a == 0 ? 32 : __builtin_clz(a); }
inline int __clzll(long long a) { return a == 0 ? 64 : __builtin_clzll(a); }
inline int __ffs(int a) { return __builtin_ffs(a); }
inline int __ffsll(long long a) { return __builtin_ffsll(a); }
inline unsigned __umulhi(unsigned a, unsigned b) { return 1ULL * a * b >> 32; }
inline int __mulhi(int a, int b) { return 1LL * a * b >> 32; }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __mul24(int a, int b) { return 1LL * (int(a * 256U) >> 8) * (int(b * 256U) >> 8); }

inline unsigned __brev(unsigned a) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed |= (a >> bit & 1) << (31 - bit);
  return reversed;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return (1ULL * high << 32 | low) >> (shift & 31);
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return (1ULL * high << 32 | low) << (shift & 31) >> 32;
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) {
    result |= ((1ULL * high << 32 | low) >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  }
  return result;
}
inline int __dp4a(int a, int b, int sum) {
  for (int i = 0; i < 32; i += 8)
    sum += static_cast<signed char>(a >> i) * static_cast<signed char>(b >> i);
  return sum;
}

inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  for (int i = 0; i < 32; i += 8) sum += (a >> i & 0xff) * (b >> i & 0xff);
  return sum;
}
inline unsigned __vsub4(unsigned a, unsigned b) {
  return ((a | 0x80808080) - (b & 0x7f7f7f7f)) ^ ((a ^ ~b) & 0x80808080);
}

#define KJIT_LOAD(name)            \
  template <class Type>            \
  Type name(const Type* address) { \
    return *address;               \
  }
KJIT_LOAD(__ldg)
KJIT_LOAD(__ldca)
KJIT_LOAD(__ldcg)
KJIT_LOAD(__ldcs)
KJIT_LOAD(__ldcv)
KJIT_LOAD(__ldlu)
#undef KJIT_LOAD

template <class Type>
void __stcg(Type* address, Type value) {
  *address = value;
}
template <class Type>
void __stcs(Type* address, Type value) {
  *address = value;
}
