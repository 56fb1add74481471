#pragma once

#include <cstddef>

// Limits on the files of a sweep. Each is far above real use, and is checked before the
// stack, memory or time that it protects is spent.
namespace kjit::spec {

inline constexpr std::size_t max_sweep_file_bytes = 64 << 20;
inline constexpr std::size_t max_includes = 256;
inline constexpr std::size_t max_extends_depth = 64;

// Limits on a derived name or a condition, once the derived names in it are expanded.
inline constexpr std::size_t max_written_out_terms = 10'000;
inline constexpr std::size_t max_written_out_depth = 1000;

}  // namespace kjit::spec
