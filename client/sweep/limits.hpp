#pragma once

#include <cstddef>

// How much a sweep's input may ask for. Each is far above real use, and is checked before the
// stack, memory or time that it guards is spent.
namespace kjit::sweep {

// Of one expression, as it is written.
inline constexpr std::size_t max_expression_length = 4000;
inline constexpr std::size_t max_expression_nesting = 200;

// Of a derived name or a condition, with the derived names in it written out.
inline constexpr std::size_t max_written_out_terms = 10'000;
inline constexpr std::size_t max_written_out_depth = 1000;

inline constexpr std::size_t max_list_size = 1'000'000;
// A step makes or copies one value, or 32 bytes of a string.
inline constexpr std::size_t max_evaluation_steps = 10'000'000;

// Of one kernel on one problem. The first two also apply to the dimensions of a [[problem]].
inline constexpr std::size_t max_parameters = 256;
inline constexpr std::size_t max_parameter_values = 2'000'000;
inline constexpr std::size_t max_listed = 1'000'000;

// Of a whole sweep.
inline constexpr std::size_t max_problems = 100'000;
inline constexpr std::size_t max_planned = 10'000'000;
inline constexpr std::size_t max_includes = 256;
inline constexpr std::size_t max_extends_depth = 64;

inline constexpr std::size_t max_sweep_file_bytes = 64 << 20;
inline constexpr std::size_t max_results_bytes = std::size_t{4} << 30;

// Of the brackets of TOML and JSON, and of the parts of a dotted key.
inline constexpr std::size_t max_file_nesting = 64;
inline constexpr std::size_t max_object_members = 10'000;
inline constexpr std::size_t max_recording_bytes = std::size_t{2} << 30;  // once unpacked
inline constexpr std::size_t max_npy_header_bytes = 10'000;               // as in NumPy

}  // namespace kjit::sweep
