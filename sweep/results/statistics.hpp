#pragma once

#include <cstddef>
#include <span>

#include "kjit/sweep/results.hpp"

namespace kjit::sweep {

// Every interval and test has this chance of being wrong, before any allowance for their number.
inline constexpr double significance = 0.01;

// The median between two order statistics, which assumes nothing of the distribution. With too few
// samples for `alpha`, it is their whole range.
Estimate estimate_median(std::span<const double> samples, double alpha);

// a / b from samples paired by round, so that drift cancels. It is the trimmed mean of the log
// ratios with Tukey and McLaughlin's interval, so a fifth of the rounds on either side may be
// outliers.
Estimate estimate_ratio(std::span<const double> a, std::span<const double> b, double alpha);

// The level for each comparison among `arms`. The winner is chosen from the same samples, so every
// pair that could have been compared is allowed for.
double pairwise_alpha(std::size_t arms);

// Whether the whole interval says that the first is slower by more than `margin`.
inline bool is_slower(const Estimate& ratio, double margin) { return ratio.low > 1 + margin; }

}  // namespace kjit::sweep
