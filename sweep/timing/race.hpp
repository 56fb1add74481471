#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "sweep/results/verdict.hpp"
#include "sweep/timing/evaluator.hpp"

namespace kjit::sweep {

// A configuration that passed its check, with its times from screening.
struct Contender {
  std::size_t index;
  std::string kernel;
  double fastest_us;
  double median_us;
};

// The sound results of a screened problem that could be their kernel's best.
std::vector<Contender> contenders_of(const ProblemResult& outcome);

// Finds each kernel's fastest configurations. Those within `contention_ratio` of
// their kernel's best enter, and short elimination runs drop the clear losers. The rest are checked
// again and timed afresh in a final. Empty where no contender stays sound.
//
// A slower configuration may use less energy. So for that objective each kernel's fastest few all
// reach the final, which also measures their energy.
Finals run_race(std::vector<Contender> contenders, Evaluator& evaluator, double contention_ratio,
                Objective objective = Objective::time);

// Times a configuration against itself. A difference below that ratio cannot be told from noise.
// Nothing where the configuration fails.
std::optional<Estimate> measure_noise(std::size_t index, Evaluator& evaluator);

TimeOptions final_options();

}  // namespace kjit::sweep
