#pragma once

#include "kjit/sweep/results.hpp"
#include "spec/plan/configuration.hpp"

// What a reader of a sweep's results should be warned of.
namespace kjit::sweep {

// Warns where two configurations are the same launch. The usual cause is a parameter that was left
// out of `defines`.
void warn_of_duplicates(const spec::Problem& problem, SweepResult& sweep);

// Warns of throttling, and of other processes on the GPU.
void warn_of_conditions(SweepResult& sweep);

// Warns if a final had no room for all the configurations whose earlier time beats its winner.
void warn_of_crowded_finals(SweepResult& sweep);

// Gives each timed result its share of the peak bandwidth, and its `flags`.
void flag_results(SweepResult& sweep);

}  // namespace kjit::sweep
