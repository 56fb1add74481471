#pragma once

#include <kjit/std_c.h>
#include <kjit/std_type_traits.h>

namespace std {

// Left undefined for other types: a limit of zero for __half would be silently wrong.
template <class Type>
struct numeric_limits {
  static_assert(is_arithmetic_v<Type>, "numeric_limits is not specialised for this type");

  static constexpr bool is_specialized = true;
  static constexpr bool is_integer = is_integral_v<Type>;
  static constexpr bool is_signed = is_signed_v<Type>;
  static constexpr bool has_infinity = !is_integer;
  static constexpr bool has_quiet_NaN = !is_integer;
  static constexpr int digits = is_same_v<Type, bool> ? 1
                                : is_integer          ? 8 * sizeof(Type) - is_signed
                                : sizeof(Type) == 4   ? 24
                                                      : 53;

  __device__ static constexpr Type max() {
    if constexpr (is_integer) {
      return static_cast<Type>(~0ULL >> (64 - digits));
    } else {
      return static_cast<Type>(sizeof(Type) == 4 ? 0x1.fffffep127 : 0x1.fffffffffffffp1023);
    }
  }
  __device__ static constexpr Type lowest() {
    return static_cast<Type>(is_signed ? -max() - is_integer : 0);
  }
  __device__ static constexpr Type min() {
    return is_integer ? lowest() : static_cast<Type>(sizeof(Type) == 4 ? 0x1p-126 : 0x1p-1022);
  }
  __device__ static constexpr Type epsilon() {
    return static_cast<Type>(sizeof(Type) == 4 ? 0x1p-23 : 0x1p-52);
  }
  __device__ static constexpr Type infinity() {
    return is_integer ? Type() : static_cast<Type>(INFINITY);
  }
  __device__ static constexpr Type quiet_NaN() {
    return is_integer ? Type() : static_cast<Type>(NAN);
  }
};

}  // namespace std
