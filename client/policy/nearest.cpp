#include "client/policy/nearest.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace kjit::policy {

// The header that `kjit export` writes has the same rule.
std::optional<double> distance(const sweep::Settings& tuned, const sweep::Settings& shape,
                               const std::vector<sweep::Range>& ranges) {
  if (tuned.size() != shape.size()) return std::nullopt;
  double product = 1;
  for (const sweep::Setting& dimension : shape) {
    const sweep::Value& value = dimension.value;
    const sweep::Value* other = find_value(tuned, dimension.name);
    if (other != nullptr && *other == value) continue;
    if (other == nullptr || !other->is_number() || !value.is_number()) return std::nullopt;
    const double low = std::min(value.number(), other->number());
    const double high = std::max(value.number(), other->number());
    const double apart = low <= 0 ? 2 + high - low : high / low;
    const bool is_in_range = std::ranges::any_of(ranges, [&](const sweep::Range& range) {
      return range.dimension == dimension.name && value.is_whole() &&
             range.from <= value.integer() && value.integer() <= range.to;
    });
    product *= is_in_range ? 1 + (apart - 1) / range_discount : apart;
  }
  return product;
}

std::vector<std::size_t> nearest_first(const std::vector<const sweep::Settings*>& tuned,
                                       const sweep::Settings& shape,
                                       const std::vector<sweep::Range>& ranges) {
  std::vector<std::pair<double, std::size_t>> ranked;
  for (std::size_t i = 0; i < tuned.size(); ++i) {
    if (const std::optional<double> apart = distance(*tuned[i], shape, ranges))
      ranked.emplace_back(*apart, i);
  }
  std::ranges::sort(ranked);
  std::vector<std::size_t> indices(ranked.size());
  std::ranges::transform(ranked, indices.begin(), &std::pair<double, std::size_t>::second);
  return indices;
}

const sweep::Result* winner_of(const sweep::ProblemResult& problem, const std::string& kernel) {
  if (kernel.empty()) return problem.best ? &problem.results[*problem.best] : nullptr;
  const auto found = problem.best_by_kernel.find(kernel);
  return found == problem.best_by_kernel.end() ? nullptr : &problem.results[found->second];
}

std::string describe_untuned_loss(const sweep::SweepResult& sweep, const std::string& kernel) {
  std::vector<const sweep::ProblemResult*> problems;
  std::vector<const sweep::Settings*> shapes;
  for (const sweep::ProblemResult& problem : sweep.problems) {
    if (winner_of(problem, kernel) != nullptr)
      shapes.push_back(&problems.emplace_back(&problem)->values);
  }
  std::vector<double> losses;
  for (const sweep::ProblemResult* left_out : problems) {
    for (const std::size_t index : nearest_first(shapes, left_out->values, sweep.ranges)) {
      const sweep::Result& pick = *winner_of(*problems[index], kernel);
      const auto timed = std::ranges::find_if(left_out->results, [&](const sweep::Result& result) {
        return result.timing && result.kernel == pick.kernel && result.params == pick.params;
      });
      // A problem that differs only in name is left out with it.
      if (distance(*shapes[index], left_out->values) == 1 || timed == left_out->results.end())
        continue;
      losses.push_back(std::max(
          0.0,
          timed->timing.value().median_us / winner_of(*left_out, kernel)->timing.value().median_us -
              1));
      break;
    }
  }
  if (losses.empty())
    return "The loss on shapes that were not tuned is unknown; tune more shapes, or a range.";
  double sum = 0;
  for (const double loss : losses) sum += loss;
  return fmt::format(
      "On a shape that was not tuned, expect a loss of {:.1f}% in the mean and {:.1f}% at worst, "
      "judging by {} shapes left out in turn.",
      100 * sum / static_cast<double>(losses.size()), 100 * std::ranges::max(losses),
      losses.size());
}

}  // namespace kjit::policy
