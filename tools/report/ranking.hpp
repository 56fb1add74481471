#pragma once

#include <cstddef>
#include <string>

#include "kjit/sweep/results.hpp"
#include "tools/report/terminal.hpp"

namespace kjit::report {

struct Layout {
  std::size_t top = 10;  // configurations to show, beside the winners
  std::string pivot{};   // a dimension whose values share one table
};

// A sweep as it is shown when it ends: the fastest configurations, what failed, and the verdicts.
std::string render_ranking(const sweep::SweepResult& sweep, const Layout& layout,
                           const Style& style);

// The same, to paste into a review.
std::string render_markdown(const sweep::SweepResult& sweep, std::size_t top);

// "85% memory" or "60% f32", whichever is the larger share. Empty if neither is known.
std::string share_of_nearest_peak(const sweep::Result& result);

}  // namespace kjit::report
