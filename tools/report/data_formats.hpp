#pragma once

#include <string>

#include "kjit/sweep/results.hpp"

// A row for each configuration, for other programs.
namespace kjit::report {

// Text that a spreadsheet would take for a formula gets an apostrophe in front.
std::string render_csv(const sweep::SweepResult& sweep);

// The Auto-Tuning Association's results format.
std::string render_t4(const sweep::SweepResult& sweep);

}  // namespace kjit::report
