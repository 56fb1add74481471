#pragma once

#include <array>
#include <cstdint>

#include "kjit/buffer_types.hpp"

// The bytes that a check puts where a correct kernel does not read. No single value is enough:
// fmaxf ignores a NaN, and a maximum ignores a negative number. So they change from launch to
// launch. Launches count from 0.
namespace kjit::measure {

// Repeated, this is a NaN in every floating-point type, and -1 in a signed integer.
inline std::uint8_t nan_byte(ElementType type) {
  return type == ElementType::f8e4m3fnuz ? 0x80 : 0xff;
}

// Repeated, these are huge and finite in every floating-point type: 1e36 in f32, and 61280 in f16.
inline constexpr std::uint8_t huge_positive_byte = 0x7b;
inline constexpr std::uint8_t huge_negative_byte = 0xfb;

// For outputs and shared memory. A correct kernel may write any one of these values.
inline std::uint8_t poison_byte(ElementType type, std::uint32_t launch) {
  return std::array{nan_byte(type), huge_positive_byte, huge_negative_byte}[launch % 3];
}

// For the guards of the launch's buffer number `position`.
//
// Integers get a zero in place of the negative number, since a kernel may skip any index that is
// not valid. The fourth value differs between buffers, and inputs are a step ahead of the other
// roles, so that copying one guard onto another is detected.
inline std::uint8_t guard_byte(const BufferSpec& spec, std::size_t position, std::uint32_t launch) {
  const std::array<std::uint8_t, 4> cycle{
      nan_byte(spec.type), huge_positive_byte,
      is_floating(spec.type) ? huge_negative_byte : std::uint8_t{0},
      static_cast<std::uint8_t>(0xa0 + position % 16)};
  return cycle[(launch + (spec.role == BufferRole::in ? 0 : 3)) % cycle.size()];
}

}  // namespace kjit::measure
