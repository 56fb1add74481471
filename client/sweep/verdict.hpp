#pragma once

#include <cstddef>
#include <optional>

#include "client/sweep/race.hpp"
#include "client/sweep/recipe.hpp"
#include "client/sweep/results.hpp"

// What follows from a problem's results. None of this touches a device.
namespace kjit::sweep {

// Fills in the finalists' times, each kernel's best, and the best of all where there is a ranking.
void pick_winners(const Problem& problem, const Finals& finals, ProblemResult& outcome);

// The one that the others are compared with: the best, or else the fastest kernel's best.
std::optional<std::size_t> anchor_of(const ProblemResult& outcome);

// Fills in intervals, ties and comparisons. It needs the winners and the noise.
void compare_finalists(const Problem& problem, ProblemResult& outcome);

// Fills in `control_failure`, and `error` where no configuration is sound. A part of a problem may
// well have none.
void judge(const SweepSpec& spec, ProblemResult& outcome, bool compile_only);

// The error of a problem that has no sound candidate.
std::string why_unsound(const ProblemResult& outcome);

// Adds to each timed result its share of the peak and its caveats.
void flag_results(SweepResult& sweep);

}  // namespace kjit::sweep
