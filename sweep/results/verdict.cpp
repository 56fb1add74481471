#include "sweep/results/verdict.hpp"

#include <algorithm>
#include <utility>

#include "base/quantile.hpp"
#include "sweep/results/statistics.hpp"
#include "sweep/results/ties.hpp"

namespace kjit::sweep {

bool is_sound(const Result& result) {
  return result.status == Status::ok || result.status == Status::compiled;
}

const Result* doubted_winner(const ProblemResult& problem) {
  for (const Result& result : problem.results) {
    const bool wins = problem.best_by_kernel.empty() ||
                      &result == winner_of(problem, problem.best ? "" : result.kernel);
    if (wins && result.role == Role::candidate && is_doubted(result)) return &result;
  }
  return nullptr;
}

void require_sound_result(ProblemResult& outcome, bool has_candidates) {
  const auto counts = [&](const Result& result) {
    return is_sound(result) && (result.role == Role::candidate || !has_candidates);
  };
  if (!outcome.error.empty() || outcome.shard_count > 1 ||
      std::ranges::any_of(outcome.results, counts))
    return;
  outcome.error =
      outcome.results.empty() ? "`where` leaves no configuration" : "no configuration is sound";
}

std::vector<std::size_t> fastest_first(const Finals& finals) {
  std::vector<std::size_t> indices;
  for (const auto& [index, timing] : finals) indices.push_back(index);
  std::stable_sort(indices.begin(), indices.end(), [&](std::size_t a, std::size_t b) {
    return finals.at(a).median_us < finals.at(b).median_us;
  });
  return indices;
}

std::vector<std::size_t> least_energy_first(const Finals& finals) {
  std::vector<std::size_t> indices = fastest_first(finals);
  std::ranges::stable_sort(indices, {},
                           [&](std::size_t i) { return median(finals.at(i).samples_joules); });
  return indices;
}

void record_finals(ProblemResult& outcome, const Finals& finals) {
  for (const auto& [index, timing] : finals) {
    Result& result = outcome.results.at(index);
    result.timing = timing;
    result.interval =
        estimate_median(timing.samples_us, significance / static_cast<double>(finals.size()));
    if (!timing.samples_joules.empty())
      result.joules = estimate_median(timing.samples_joules, significance);
    outcome.conditions = timing.conditions;
  }
}

void pick_winners(ProblemResult& outcome, const std::vector<std::size_t>& by_speed,
                  const std::set<std::string>& ranked) {
  std::vector<std::size_t> checked_first = by_speed;
  std::stable_partition(checked_first.begin(), checked_first.end(),
                        [&](std::size_t index) { return outcome.results.at(index).checked; });
  for (const std::size_t index : checked_first) {
    const std::string& kernel = outcome.results.at(index).kernel;
    outcome.best_by_kernel.try_emplace(kernel, index);
    if (!outcome.best && ranked.contains(kernel)) outcome.best = index;
  }
  for (const auto& [kernel, index] : outcome.best_by_kernel)
    outcome.results[index].tied_with_best = index == outcome.best.value_or(index);
}

const Result* winner_of(const ProblemResult& problem, const std::string& kernel) {
  if (kernel.empty()) return problem.best ? &problem.results[*problem.best] : nullptr;
  const auto found = problem.best_by_kernel.find(kernel);
  return found == problem.best_by_kernel.end() ? nullptr : &problem.results[found->second];
}

std::optional<std::size_t> anchor_of(const ProblemResult& outcome) {
  if (outcome.best) return outcome.best;
  std::optional<std::size_t> anchor;
  const auto rank = [&](std::size_t i) {
    return std::pair(outcome.results[i].role, outcome.results[i].timing.value().median_us);
  };
  for (const auto& [kernel, index] : outcome.best_by_kernel) {
    if (!anchor || rank(index) < rank(*anchor)) anchor = index;
  }
  return anchor;
}

void compare_finalists(ProblemResult& outcome, const std::set<std::string>& ranked) {
  const TieRule rule(outcome);
  const auto timing_at = [&](std::size_t index) -> const Timing& {
    return outcome.results[index].timing.value();
  };
  for (Result& result : outcome.results) {
    if (!result.is_finalist()) continue;
    // With no overall best, each result is compared with the best of its own kernel.
    const Result& winner =
        outcome.results[outcome.best.value_or(outcome.best_by_kernel.at(result.kernel))];
    const Timing& best = winner.timing.value();
    result.ratio_to_best = rule.ratio(result.timing.value(), best);
    result.tied_with_best = (ranked.contains(result.kernel) || !outcome.best) &&
                            may_rival(result, winner) &&
                            rule.ties_with_winner(result.timing.value(), best);
  }
  const std::size_t anchor = anchor_of(outcome).value();
  for (const auto& [kernel, index] : outcome.best_by_kernel) {
    if (index == anchor) continue;
    outcome.comparisons.push_back({kernel, outcome.results[anchor].kernel,
                                   rule.ratio(timing_at(index), timing_at(anchor)),
                                   rule.are_tied(timing_at(index), timing_at(anchor))});
  }
}

void withdraw_void_verdicts(SweepResult& sweep) {
  if (!sweep.is_void()) return;
  for (ProblemResult& problem : sweep.problems) {
    problem.best.reset();
    problem.best_by_kernel.clear();
    problem.comparisons.clear();
    problem.winner_rows.clear();
    problem.unconfirmed = false;
    for (Result& result : problem.results) result.tied_with_best = false;
  }
}

}  // namespace kjit::sweep
