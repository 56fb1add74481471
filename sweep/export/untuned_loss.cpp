#include "sweep/export/untuned_loss.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "base/text.hpp"
#include "op/nearest.hpp"
#include "sweep/results/verdict.hpp"

namespace kjit::sweep {
namespace {

// `to` less `from`, if they are two points of one range.
std::optional<std::int64_t> offset_in_range(const Settings& from, const Settings& to,
                                            const std::vector<Range>& ranges) {
  std::optional<std::int64_t> offset;
  for (const Setting& dimension : from) {
    const Value& other = *find_value(to, dimension.name);
    if (other == dimension.value) continue;
    if (offset || !op::is_in_range(dimension, ranges) ||
        !op::is_in_range({dimension.name, other}, ranges))
      return std::nullopt;
    offset = other.integer() - dimension.value.integer();
  }
  return offset;
}

// Nothing if `pick` was not timed on the problem.
std::optional<double> loss_on(const ProblemResult& problem, const Result& winner,
                              const Result& pick) {
  const auto timed = std::ranges::find_if(problem.results, [&](const Result& result) {
    return result.timing && result.kernel == pick.kernel && result.params == pick.params;
  });
  if (timed == problem.results.end()) return std::nullopt;
  return std::max(0.0, timed->timing.value().median_us / winner.timing.value().median_us - 1);
}

}  // namespace

std::string describe_untuned_loss(const SweepResult& sweep, const std::string& kernel) {
  std::vector<const ProblemResult*> problems;
  std::vector<const Settings*> shapes;
  for (const ProblemResult& problem : sweep.problems) {
    if (winner_of(problem, kernel) != nullptr)
      shapes.push_back(&problems.emplace_back(&problem)->values);
  }
  double total = 0;
  double weights = 0;
  double worst = 0;
  std::set<const ProblemResult*> judged;
  for (const ProblemResult* problem : problems) {
    const auto judge = [&](std::size_t other, double weight) {
      const std::optional<double> loss =
          loss_on(*problem, *winner_of(*problem, kernel), *winner_of(*problems[other], kernel));
      if (!loss || weight == 0) return false;
      total += weight * *loss;
      weights += weight;
      worst = std::max(worst, *loss);
      judged.insert(problem);
      return true;
    };
    const std::vector<std::size_t> others =
        op::nearest_first(shapes, problem->values, sweep.ranges);
    std::set<bool> sides;
    for (const std::size_t other : others) {
      const auto offset = offset_in_range(problem->values, *shapes[other], sweep.ranges);
      if (offset && sides.insert(*offset > 0).second)
        judge(other, static_cast<double>(std::abs(*offset) - 1) / 2);
    }
    if (!sides.empty()) continue;
    for (const std::size_t other : others) {
      // A problem that differs only in name is left out with it.
      if (op::distance(*shapes[other], problem->values) != 1 && judge(other, 1)) break;
    }
  }
  if (judged.empty())
    return "The loss on shapes that were not tuned is unknown; tune more shapes, or a range.";
  return fmt::format(
      "On a shape that was not tuned, expect a loss of {:.1f}% in the mean and {:.1f}% at worst, "
      "judging by {} left out in turn.",
      100 * total / weights, 100 * worst, counted(judged.size(), "shape"));
}

}  // namespace kjit::sweep
