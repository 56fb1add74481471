#include "sweep/timing/decision.hpp"

#include <fmt/core.h>

#include "sweep/compile/progress.hpp"
#include "sweep/timing/race.hpp"

namespace kjit::sweep {

std::vector<std::size_t> decide(ProblemResult& outcome, const std::set<std::string>& ranked,
                                Evaluator& evaluator, double contention_ratio,
                                Objective objective) try {
  while (true) {
    const Finals finals = run_race(contenders_of(outcome), evaluator, contention_ratio, objective);
    if (finals.empty()) return {};

    // On a copy, since the winner may still fail while its noise is measured.
    ProblemResult decided = outcome;
    std::vector<std::size_t> finalists =
        objective == Objective::time ? fastest_first(finals) : least_energy_first(finals);
    record_finals(decided, finals);
    pick_winners(decided, finalists, ranked);
    decided.noise = measure_noise(anchor_of(decided).value(), evaluator);
    if (!decided.noise) continue;
    compare_finalists(decided, ranked);
    outcome = std::move(decided);
    return finalists;
  }
} catch (const Error& error) {
  if (ends_sweep(error)) throw;
  outcome.error = fmt::format("the finalists could not be timed together: {}", error.what());
  return {};
}

}  // namespace kjit::sweep
