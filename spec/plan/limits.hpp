#pragma once

#include <cstddef>

// Limits on the size of a sweep. Each is far above real use, and is checked before the
// stack, memory or time that it protects is spent.
namespace kjit::spec {

// Of one kernel on one problem. The first two also apply to the dimensions of a [[problem]].
inline constexpr std::size_t max_parameters = 256;
inline constexpr std::size_t max_parameter_values = 2'000'000;
inline constexpr std::size_t max_listed = 1'000'000;

// Of a whole sweep.
inline constexpr std::size_t max_problems = 100'000;
inline constexpr std::size_t max_planned = 10'000'000;

// Of one run or shard, which holds a few kilobytes for each configuration. A run that compiles in
// batches holds none, and so has no such limit.
inline constexpr std::size_t max_held = 1'000'000;

}  // namespace kjit::spec
