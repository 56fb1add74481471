#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "sweep/compile/compile_stage.hpp"
#include "sweep/results/verdict.hpp"
#include "sweep/run/problem_state.hpp"
#include "sweep/timing/evaluator.hpp"

// Runs a list of stages on a problem. `Run` is a ProblemState, with whatever else its stages need.
namespace kjit::sweep {

// Adds configurations to the problem, given the results so far. Returns false if it added none.
using ExtendProblem = std::function<bool(const ProblemResult& so_far)>;

// These see all of a problem at once. The first takes every sound configuration, and each later one
// takes what the one before it returned.
//
// A stage that finds one of them unsound sets its status and returns nothing. The list then starts
// again without it, since others may have been dropped for being slower than it.
template <class Run>
using ProblemStages = std::vector<std::function<std::optional<Indices>(Run&, const Indices&)>>;

template <class Run>
struct Stages {
  // A configuration goes through all of these before the next one starts, so that the device works
  // while the compilers do. A stage returns whether the configuration goes on.
  std::vector<std::function<bool(Run&, std::size_t index)>> for_each{};
  // Finishes any work that those have put off, before a search sees the results.
  std::function<void(Run&)> flush{};
  ProblemStages<Run> for_all{};
};

inline Indices sound_indices(const ProblemResult& outcome) {
  Indices sound;
  for (std::size_t i = 0; i < outcome.results.size(); ++i) {
    if (is_sound(outcome.results[i])) sound.push_back(i);
  }
  return sound;
}

template <class Run>
void run_problem_stages(const ProblemStages<Run>& stages, Run& run) {
  for (std::optional<Indices> left; !left;) {
    left = sound_indices(run.outcome);
    for (const auto& stage : stages) {
      if (left) left = stage(run, *left);
    }
  }
}

// Takes the configurations that have no result yet through `for_each`.
template <class Run>
void run_new_configurations(const Stages<Run>& stages, Run& run) {
  const std::vector<spec::Configuration>& configurations = run.problem.configurations;
  const std::size_t first = run.outcome.results.size();
  for (std::size_t i = first; i < configurations.size(); ++i)
    run.outcome.results.push_back(blank_result(configurations[i]));
  run.keys.resize(configurations.size());
  for (std::size_t i = first; i < configurations.size(); ++i) {
    for (const auto& stage : stages.for_each) {
      if (!stage(run, i)) break;
    }
  }
  if (stages.flush) stages.flush(run);
}

template <class Run>
ProblemResult run_stages(const Stages<Run>& stages, Run& run, const ExtendProblem& extend) {
  do {
    run_new_configurations(stages, run);
  } while (extend(run.outcome));
  run_problem_stages(stages.for_all, run);
  return std::move(run.outcome);
}

}  // namespace kjit::sweep
