#pragma once

#include <set>
#include <string>
#include <vector>

#include "sweep/timing/evaluator.hpp"

namespace kjit::sweep {

// Takes a screened problem to its verdict: it races the sound configurations, picks the winners,
// measures the noise and works out the ties. `outcome` holds the evaluator's results, and `ranked`
// names the kernels that may be best overall. Returns the finalists.
std::vector<std::size_t> decide(ProblemResult& outcome, const std::set<std::string>& ranked,
                                Evaluator& evaluator, double contention_ratio,
                                Objective objective = Objective::time);

}  // namespace kjit::sweep
