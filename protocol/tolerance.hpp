#pragma once

#include "kjit/narrow_float.hpp"

// The test of one element against its reference. The CPU and the device's comparing kernel both
// compile this file, so it uses no library. `Limits` has the members of kjit::Tolerance.
namespace kjit::tolerance {

KJIT_PORTABLE double magnitude(double value) {
  return narrow::bit_cast<double>(narrow::bit_cast<unsigned long long>(value) & (~0ULL >> 1));
}

KJIT_PORTABLE double infinity() { return narrow::bit_cast<double>(0x7ffULL << 52); }

KJIT_PORTABLE bool is_finite(double value) { return magnitude(value) < infinity(); }

// A NaN equals only a NaN, and an infinity only itself. Both are infinitely far from all else.
KJIT_PORTABLE double error_of(double actual, double expected) {
  if (is_finite(actual) && is_finite(expected)) return magnitude(actual - expected);
  return actual == expected || (actual != actual && expected != expected) ? 0 : infinity();
}

template <class Limits>
KJIT_PORTABLE double allowed_error(double expected, const Limits& limits) {
  return limits.exact || !is_finite(expected) ? 0 : limits.atol + limits.rtol * magnitude(expected);
}

// This compares values. An exact tolerance also needs equal bits, which the caller compares.
template <class Limits>
KJIT_PORTABLE bool matches(double actual, double expected, const Limits& limits) {
  const double error = error_of(actual, expected);
  return error == 0 || (is_finite(error) && error <= allowed_error(expected, limits));
}

}  // namespace kjit::tolerance
