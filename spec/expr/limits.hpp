#pragma once

#include <cstddef>

// Limits on one expression. Each is far above real use, and is checked before the
// stack, memory or time that it protects is spent.
namespace kjit::spec {

inline constexpr std::size_t max_expression_length = 4000;
inline constexpr std::size_t max_expression_nesting = 200;
inline constexpr std::size_t max_list_size = 1'000'000;

// A step makes or copies one value, or 32 bytes of a string.
inline constexpr std::size_t max_evaluation_steps = 10'000'000;

}  // namespace kjit::spec
