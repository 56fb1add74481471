#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

namespace kjit {

// The value that `fraction` of `values` lie below, interpolating between neighbours.
inline double quantile(std::vector<double> values, double fraction) {
  std::sort(values.begin(), values.end());
  const double position = fraction * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  return std::lerp(values.at(below), values[std::min(below + 1, values.size() - 1)],
                   position - static_cast<double>(below));
}

inline double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

// The distance from the 10th to the 90th percentile, divided by the median.
inline double spread(const std::vector<double>& values) {
  return (quantile(values, 0.9) - quantile(values, 0.1)) / median(values);
}

}  // namespace kjit
