#pragma once

#include <string>
#include <vector>

#include "sweep/export/policy.hpp"

namespace kjit::policy {

// C++17 that includes nothing, with a constexpr `pick` in a namespace for each kernel.
std::string render_header(const sweep::SweepResult& sweep, const std::vector<Policy>& policies);

}  // namespace kjit::policy
