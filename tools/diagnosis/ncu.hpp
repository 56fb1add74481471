#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "kjit/compile_types.hpp"

namespace kjit::diagnosis {

// Runs the command under Nsight Compute, which leaves the clocks as they are. Returns the rates and
// the main stall reasons of the longest kernel after the first `skipped`. Throws `unavailable`,
// with the reason, where ncu is missing or may not read the GPU's counters.
std::vector<NamedValue> profile(const std::vector<std::string>& command, std::size_t skipped);

}  // namespace kjit::diagnosis
