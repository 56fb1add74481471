#pragma once

// What nvcc takes from GCC, and NVRTC lacks. Without these macros, an #if would choose another
// branch.

// kjit rewrites __GNUC__ and the like in lower case in the user's files.
#define __nvcc__ 1
#define __gnuc__ 12
#define __gnug__ 12
#define __gnuc_minor__ 2
#define __gnuc_patchlevel__ 0
#define __sizeof_int128__ 16

#ifdef __KJIT_AARCH64__
#define __aarch64__ 1
#else
#define __x86_64__ 1
#endif
#define __linux__ 1
#define __unix__ 1
#define __ELF__ 1
#define __CUDACC_RELAXED_CONSTEXPR__ 1
#define __CUDACC_EXTENDED_LAMBDA__ 1
#define __ORDER_LITTLE_ENDIAN__ 1234
#define __ORDER_BIG_ENDIAN__ 4321
#define __BYTE_ORDER__ __ORDER_LITTLE_ENDIAN__
#define __CHAR_BIT__ 8
#define __SIZEOF_SHORT__ 2
#define __SIZEOF_INT__ 4
#define __SIZEOF_LONG__ 8
#define __SIZEOF_LONG_LONG__ 8
#define __SIZEOF_POINTER__ 8
#define __SIZEOF_SIZE_T__ 8
#define __SIZEOF_FLOAT__ 4
#define __SIZEOF_DOUBLE__ 8
#define __SIZE_TYPE__ unsigned long
#define __PTRDIFF_TYPE__ long
#define __INT_MAX__ 0x7fffffff
#define __LONG_MAX__ 0x7fffffffffffffffL
// Spelled as libcu++ must find them, or it warns as it defines them again.
#define __FLT_MAX__ 3.40282346638528859811704183484516925e+38F
#define __FLT_MIN__ 1.17549435082228750796873653722224568e-38F
#define __FLT_EPSILON__ 1.19209289550781250000000000000000000e-7F
#define __DBL_MAX__ 1.79769313486231570814527423731704357e+308
#define __DBL_MIN__ 2.22507385850720138309023271733240406e-308
#define __DBL_EPSILON__ 2.22044604925031308084726333618164062e-16

#define __extension__
#define __asm__ asm
#define __asm asm
#define __volatile__ volatile
#define __inline__ inline
#define __signed__ signed
#define __const__ const
#define __alignof__ alignof
#define _Static_assert static_assert

template <class Type>
struct kjit_value {
  using type = Type;
};
template <class Type>
struct kjit_value<Type&> : kjit_value<Type> {};
template <class Type>
struct kjit_value<Type&&> : kjit_value<Type> {};
#define __typeof__(...) typename kjit_value<decltype(__VA_ARGS__)>::type
#define __typeof __typeof__

#if !__has_builtin(__builtin_popcount)
__device__ inline int __builtin_popcount(unsigned bits) { return __popc(bits); }
__device__ inline int __builtin_popcountll(unsigned long long bits) { return __popcll(bits); }
__device__ inline int __builtin_clz(unsigned bits) { return __clz(bits); }
__device__ inline int __builtin_clzll(unsigned long long bits) { return __clzll(bits); }
__device__ inline int __builtin_ctz(unsigned bits) { return __ffs(bits) - 1; }
__device__ inline int __builtin_ctzll(unsigned long long bits) { return __ffsll(bits) - 1; }
#endif
