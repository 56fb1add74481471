#pragma once

#include <span>
#include <string>
#include <vector>

#include "kjit/sweep/results.hpp"
#include "spec/plan/configuration.hpp"

namespace kjit::sweep {

// One problem while its stages run. The configurations, results and keys share their indices.
struct ProblemState {
  explicit ProblemState(spec::Problem& planned)
      : problem(planned),
        outcome{.name = planned.name,
                .values = planned.values,
                .ordinal = planned.ordinal,
                .shard_count = planned.shard.count} {}

  // Adds a blank result for each configuration that has none yet.
  void add_results() {
    for (const spec::Configuration& added :
         std::span(problem.configurations).subspan(outcome.results.size())) {
      outcome.results.push_back({.kernel = added.kernel->name,
                                 .role = added.kernel->role,
                                 .params = added.params,
                                 .columns = added.columns,
                                 .ordinal = added.ordinal});
    }
    keys.resize(outcome.results.size());
  }

  spec::Problem& problem;
  ProblemResult outcome;
  std::vector<std::string> keys;  // for the journal; empty for those that never reach the device
  std::string reference_failure;  // why a reference did not compile or run, if one did not
};

}  // namespace kjit::sweep
