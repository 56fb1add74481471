#include "sweep/results/ties.hpp"

#include <algorithm>
#include <cmath>

#include "sweep/results/statistics.hpp"

namespace kjit::sweep {
namespace {

// Two graphs of one kernel can differ by a few tenths of a percent, and do so repeatably. A
// difference below this says nothing about the kernels.
constexpr double least_difference = 0.005;

// A step of the energy counter is placed to within a few milliseconds, in a sample of 400.
constexpr double least_energy_difference = 0.02;

}  // namespace

TieRule::TieRule(std::size_t finalists, const Estimate& noise)
    : alpha_(pairwise_alpha(finalists)),
      margin_(std::max(least_difference, std::abs(std::log(noise.value)))) {}

TieRule::TieRule(const ProblemResult& problem)
    : TieRule(std::ranges::count_if(problem.results, &Result::is_finalist), problem.noise.value()) {
}

Estimate TieRule::ratio(const Timing& a, const Timing& b) const {
  return estimate_ratio(a.samples_us, b.samples_us, alpha_);
}

bool TieRule::ties_with_winner(const Timing& timing, const Timing& winner) const {
  if (timing.samples_joules.empty() || winner.samples_joules.empty())
    return !is_slower(ratio(timing, winner), margin_);
  return !is_slower(estimate_ratio(timing.samples_joules, winner.samples_joules, alpha_),
                    least_energy_difference);
}

bool TieRule::are_tied(const Timing& a, const Timing& b) const {
  return ties_with_winner(a, b) && ties_with_winner(b, a);
}

bool is_tied_in_kernel(const ProblemResult& problem, const Result& result) {
  const std::size_t index = problem.best_by_kernel.at(result.kernel);
  const Result& winner = problem.results[index];
  if (&result == &winner) return true;
  // `tied_with_best` already answers this, unless another kernel is best overall.
  if (!problem.best || problem.best == index) return result.tied_with_best;
  if (!result.is_finalist() || !problem.noise) return false;
  const Timing& timing = result.timing.value();
  const Timing& best = winner.timing.value();
  return !timing.samples_us.empty() && timing.samples_us.size() == best.samples_us.size() &&
         TieRule(problem).ties_with_winner(timing, best);
}

}  // namespace kjit::sweep
