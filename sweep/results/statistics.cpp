#include "sweep/results/statistics.hpp"

#include <algorithm>
#include <boost/math/distributions/binomial.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>
#include <vector>

#include "base/quantile.hpp"

namespace kjit::sweep {

Estimate estimate_median(std::span<const double> samples, double alpha) {
  std::vector<double> sorted(samples.begin(), samples.end());
  std::sort(sorted.begin(), sorted.end());
  const boost::math::binomial below(static_cast<double>(sorted.size()), 0.5);
  std::size_t rank = 0;
  while (2 * (rank + 1) < sorted.size() && 2 * cdf(below, static_cast<double>(rank + 1)) <= alpha)
    ++rank;
  return {median(sorted), sorted.at(rank), sorted.at(sorted.size() - 1 - rank)};
}

Estimate estimate_ratio(std::span<const double> a, std::span<const double> b, double alpha) {
  std::vector<double> logs(std::min(a.size(), b.size()));
  for (std::size_t i = 0; i < logs.size(); ++i) logs[i] = std::log(a[i] / b[i]);
  if (logs.size() < 2) return {std::exp(logs.at(0)), 0, HUGE_VAL};
  std::sort(logs.begin(), logs.end());

  const std::size_t trimmed = logs.size() / 5;
  const auto kept = std::span(logs).subspan(trimmed, logs.size() - 2 * trimmed);
  const auto count = static_cast<double>(kept.size());
  const double centre = std::accumulate(kept.begin(), kept.end(), 0.0) / count;

  for (double& value : logs) value = std::clamp(value, kept.front(), kept.back());
  const double mean =
      std::accumulate(logs.begin(), logs.end(), 0.0) / static_cast<double>(logs.size());
  double squares = 0;
  for (const double value : logs) squares += (value - mean) * (value - mean);
  const double reach =
      boost::math::quantile(complement(boost::math::students_t(count - 1), alpha / 2)) *
      std::sqrt(squares / (count * (count - 1)));
  return {std::exp(centre), std::exp(centre - reach), std::exp(centre + reach)};
}

double pairwise_alpha(std::size_t arms) {
  return significance / static_cast<double>(std::max<std::size_t>(arms * (arms - 1) / 2, 1));
}

}  // namespace kjit::sweep
