#pragma once

#include <functional>
#include <vector>

#include "kjit/sweep/results.hpp"
#include "spec/plan/plan.hpp"

namespace kjit::sweep {

// Runs a problem. If it has no configurations yet, it gets all that the budget allows.
using RunProblem = std::function<ProblemResult(spec::Problem&)>;

// Tunes more values of the stretch that `point` stands for: its lower edge, an odd value inside it,
// and those that locate a change of winner. Each tries only the fastest configurations of its
// neighbours. `below` is the result at the end of the previous stretch, if there is one.
//
// Returns the results in ascending order, with `tuned`, the point's own, last.
std::vector<ProblemResult> refine_stretch(const spec::Planning& planning,
                                          const spec::AnnounceConstant& announce,
                                          const spec::Problem& point, ProblemResult tuned,
                                          const ProblemResult* below, const RunProblem& run);

}  // namespace kjit::sweep
