#pragma once

#include <cstddef>
#include <string>

#include "kjit/sweep/results.hpp"
#include "tools/report/terminal.hpp"

namespace kjit::report {

// Times with a row for each value of `dimension` and a column for each configuration. Problems that
// also differ in other dimensions get separate tables. Every winner has a column, and the next
// fastest are added up to `top` columns.
std::string render_pivot(const sweep::SweepResult& sweep, const std::string& dimension,
                         std::size_t top, const Style& style);

}  // namespace kjit::report
