#pragma once

#include <cstdint>
#include <type_traits>

#include "kjit/buffer_types.hpp"
#include "kjit/narrow_float.hpp"

namespace kjit {

// Storage for the narrow floating-point types. For arithmetic, convert to float.
template <class Format, class Bits, ElementType Type>
struct NarrowFloat {
  static constexpr ElementType element_type = Type;

  NarrowFloat() = default;
  explicit NarrowFloat(double value) : bits(static_cast<Bits>(Format::encode(value))) {}
  explicit operator float() const { return Format::decode(bits); }

  Bits bits = 0;
};

// NOLINTBEGIN(readability-identifier-naming): these are spelled as in sweep files
using f16 = NarrowFloat<narrow::F16, std::uint16_t, ElementType::f16>;
using bf16 = NarrowFloat<narrow::Bf16, std::uint16_t, ElementType::bf16>;
using f8e4m3 = NarrowFloat<narrow::F8e4m3, std::uint8_t, ElementType::f8e4m3>;
using f8e5m2 = NarrowFloat<narrow::F8e5m2, std::uint8_t, ElementType::f8e5m2>;
using f8e4m3fnuz = NarrowFloat<narrow::F8e4m3fnuz, std::uint8_t, ElementType::f8e4m3fnuz>;
// NOLINTEND(readability-identifier-naming)

template <class T>
constexpr ElementType element_type_of() {
  if constexpr (std::is_same_v<T, double>) {
    return ElementType::f64;
  } else if constexpr (std::is_same_v<T, float>) {
    return ElementType::f32;
  } else if constexpr (std::is_integral_v<T>) {
    const auto narrowest =
        static_cast<int>(std::is_signed_v<T> ? ElementType::i8 : ElementType::u8);
    return static_cast<ElementType>(narrowest +
                                    (sizeof(T) == 8 ? 3 : static_cast<int>(sizeof(T)) / 2));
  } else {
    return T::element_type;
  }
}

}  // namespace kjit
