#pragma once

#include <cstddef>
#include <string>

#include "client/report/terminal.hpp"
#include "client/sweep/results.hpp"

namespace kjit::report {

// A sweep as it is shown when it ends: for each problem the `top` fastest and each kernel's best,
// what failed, and the verdict.
std::string render_ranking(const sweep::SweepResult& sweep, std::size_t top, const Style& style);

}  // namespace kjit::report
