#pragma once

#include <string>
#include <vector>

#include "sweep/export/policy.hpp"

namespace kjit::sweep {

// C++17 that includes nothing, with a constexpr `pick` in a namespace for each kernel.
std::string render_header(const SweepResult& sweep, const std::vector<Policy>& policies);

}  // namespace kjit::sweep
