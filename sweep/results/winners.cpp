#include "sweep/results/winners.hpp"

#include <algorithm>

#include "sweep/results/verdict.hpp"

namespace kjit::sweep {

bool is_failure(Status status) { return std::ranges::count(failure_statuses, status) > 0; }

op::Winner as_winner(const ProblemResult& problem, const Result& result) {
  op::Winner winner{.shape = problem.values,
                    .kernel = result.kernel,
                    .params = result.params,
                    .time_us = result.timing.value().median_us,
                    .checked = result.checked,
                    .overall = &result == winner_of(problem, ""),
                    .zeroed = result.zeroed,
                    .code = {.fingerprint = result.fingerprint,
                             .launch_digest = result.launch_digest,
                             .check_digest = result.check_digest},
                    .origin = {.problem = problem.name},
                    .formulas = {result.constraints.value_or(std::vector<std::string>()),
                                 result.derived, result.geometries}};
  winner.code.launch.functions.push_back({.kind = KernelCode{{.compiled_by = result.compiler}}});
  return winner;
}

// Two problems may have one shape. The failures go last, so that a pass on one forgives none.
void add_trials(const SweepResult& sweep, op::Failures& failures) {
  for (const bool failed : {false, true}) {
    for (const ProblemResult& problem : sweep.problems) {
      for (const Result& result : problem.results) {
        if (failed ? is_failure(result.status) : result.status == Status::ok)
          failures.add({result.kernel, result.params, problem.values, result.fingerprint, failed});
      }
    }
  }
}

op::WinnerTable winners_of(const SweepResult& sweep, const std::string& kernel) {
  std::vector<op::Winner> winners;
  for (const ProblemResult& problem : sweep.problems) {
    if (const Result* best = winner_of(problem, kernel))
      winners.push_back(as_winner(problem, *best));
  }
  op::Failures failures;
  add_trials(sweep, failures);
  return op::WinnerTable(std::move(winners), failures);
}

}  // namespace kjit::sweep
