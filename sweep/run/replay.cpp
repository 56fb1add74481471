#include "sweep/run/replay.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/files.hpp"
#include "base/reject.hpp"
#include "base/text.hpp"
#include "spec/plan/configure.hpp"
#include "spec/plan/constraints.hpp"
#include "spec/plan/ranked_kernels.hpp"
#include "sweep/results/recording.hpp"
#include "sweep/results/verdict.hpp"
#include "sweep/run/stages.hpp"
#include "sweep/search/problem_search.hpp"
#include "sweep/search/warm_start.hpp"

namespace kjit::sweep {
namespace {

// 1, 1.0 and true are one value, as they are to Python.
std::string spelling(const Value& value) {
  return value.is_number() ? fmt::format("{}", value.number()) : value.text();
}

// The rows of one kernel on one problem, by their parameters. A row that names a dimension, a
// problem or a kernel has to agree on it.
class RowIndex {
 public:
  RowIndex(const Recording& recording, const spec::KernelDecl& kernel, Settings subject)
      : names_(parameter_names(kernel)) {
    subject.push_back({"kernel", {kernel.name}});
    for (const Recording::Row& row : recording.rows) {
      const auto agrees = [&](const Setting& ours) {
        const Value* theirs = find_value(row.configuration, ours.name);
        return theirs == nullptr || spelling(*theirs) == spelling(ours.value);
      };
      const auto is_given = [&](const std::string& name) {
        return find_value(row.configuration, name) != nullptr;
      };
      if (std::all_of(subject.begin(), subject.end(), agrees) &&
          std::all_of(names_.begin(), names_.end(), is_given))
        add(row);
    }
  }

  Result answer(Result result) const {
    const auto found = rows_.find(key_of(result.params));
    if (found == rows_.end()) {
      result.message =
          rows_.empty() ? "no row of the replay is for this problem and has " + join(names_, ", ")
                        : "it is not in the replay";
      return result;
    }
    const auto& [configuration, status, message, time_us] = *found->second;
    result.status = status;
    result.message = message;
    if (status == Status::ok) result.timing = Timing{.median_us = time_us};
    return result;
  }

 private:
  void add(const Recording::Row& row) {
    const Settings& first =
        rows_.try_emplace(key_of(row.configuration), &row).first->second->configuration;
    for (const auto& [name, value] : row.configuration) {
      const Value* other = find_value(first, name);
      if (other != nullptr && spelling(*other) != spelling(value))
        reject("the replay varies '{}', which is neither a parameter nor a dimension of the sweep",
               name);
    }
  }

  std::string key_of(const Settings& settings) const {
    return join(names_, "\n",
                [&](const std::string& name) { return spelling(*find_value(settings, name)); });
  }

  std::vector<std::string> names_;
  std::map<std::string, const Recording::Row*> rows_;
};

// The same rule as in a real sweep. A replay evaluates no launches, so each candidate's reference
// is evaluated here, and only where there are several candidates.
std::set<std::string> ranked_in_replay(const spec::Planning& planning, const spec::Problem& problem,
                                       SweepResult& sweep) try {
  std::map<std::string, const spec::Configuration*> firsts;
  for (const spec::Configuration& configuration : problem.configurations) {
    if (configuration.kernel->role == Role::candidate)
      firsts.try_emplace(configuration.kernel->name, &configuration);
  }
  if (firsts.size() == 1) return {firsts.begin()->first};
  const auto ranked_by = [&](auto configure_one) {
    std::vector<spec::Configuration> configured;
    for (const auto& [name, first] : firsts) {
      spec::Scope scope(planning, problem.values_with(first->params), first->kernel);
      configured.push_back(configure_one(*first->kernel, first->params, scope));
    }
    return ranked_kernels(configured);
  };
  try {
    return ranked_by(spec::configure);
  } catch (const Error&) {  // a launch may need the source, which a replay does not have
    return ranked_by(spec::configure_reference);
  }
} catch (const Error& error) {
  sweep.warn_once(fmt::format(
      "no kernel is named best overall, because their references cannot be compared: {}",
      error.what()));
  return {};
}

struct Replay : ProblemState {
  const spec::Planning& planning;
  SweepResult& sweep;
  std::map<const spec::KernelDecl*, RowIndex> rows{};
};

bool look_up_row(Replay& run, std::size_t index) {
  Result& result = run.outcome.results[index];
  result = run.rows.at(run.problem.configurations[index].kernel).answer(result);
  return true;
}

Indices decide_by_rows(Replay& run, const Indices& sound) {
  ProblemResult& outcome = run.outcome;
  pick_winners(outcome, timed_by_speed(outcome),
               ranked_in_replay(run.planning, run.problem, run.sweep));
  for (const auto& [kernel, index] : outcome.best_by_kernel)
    outcome.results[index].constraints =
        constraints_of(run.planning, run.problem, run.problem.configurations[index]);
  if (outcome.best_by_kernel.empty()) outcome.error = "no configuration has a time in the replay";
  return sound;
}

}  // namespace

SweepResult replay_sweep(const spec::SweepSpec& spec, const std::string& t4_path,
                         const std::vector<std::string>& start_from) {
  const Recording recording = read_recording(t4_path);
  const auto started = std::chrono::steady_clock::now();
  SweepResult sweep{
      .name = spec.name,
      .device = {.backend = recording.has_cpu_times ? Backend::host : Backend::automatic,
                 .name = fmt::format("a replay of {}{}{}", file_name(t4_path),
                                     recording.device.empty() ? "" : " from ", recording.device)},
      .seed = spec.seed,
      .strategy = spec.search.strategy(),
      .replay = true,
      .warnings = spec.warnings};
  const spec::Planning planning{spec, Backend::cuda, [](const Code&) -> std::int64_t {
                                  reject("a replay has no compiler for constants");
                                }};
  std::vector<spec::Problem> problems = list_problems(planning);
  WarmStart warm_start(planning, start_from, sweep.device);
  for (spec::Problem& problem : problems) {
    const std::vector<spec::KernelSpace> spaces = spaces_of(planning, problem);
    Replay run{ProblemState(problem), planning, sweep};
    for (const spec::KernelSpace& space : spaces) {
      if (!spec.search.budget().is_limited()) space.space->require_listable();
      run.rows.try_emplace(space.kernel, recording, *space.kernel,
                           problem.values_with({{"problem", {problem.name}}}));
    }
    ProblemSearch search(
        spec, spaces, problem, replay_batch,
        seconds_for_next(spec.search.budget(), started, problems.size() - sweep.problems.size()),
        [&](const spec::KernelSpace& space, const std::vector<Settings>& chosen) {
          for (const Settings& params : chosen)
            problem.configurations.push_back({space.kernel, params});
        },
        [&](const spec::KernelSpace& space) { return warm_start.points(space, problem, sweep); });
    ProblemResult outcome =
        run_stages({.for_each = {look_up_row}, .for_all = {decide_by_rows}}, run,
                   [&](const ProblemResult& so_far) { return search.extend(so_far); });
    outcome.space_size = search.space_size();
    warm_start.add_finished(sweep.problems.emplace_back(std::move(outcome)));
  }
  sweep.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
  return sweep;
}

}  // namespace kjit::sweep
