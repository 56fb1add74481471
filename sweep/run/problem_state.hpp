#pragma once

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

  spec::Problem& problem;
  ProblemResult outcome;
  std::vector<std::string> keys;  // for the journal; empty for those that never reach the device
  std::string reference_failure;  // why a reference did not compile or run, if one did not
};

}  // namespace kjit::sweep
