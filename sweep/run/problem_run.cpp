#include "sweep/run/problem_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "spec/plan/constraints.hpp"
#include "spec/plan/keys.hpp"
#include "spec/plan/ranked_kernels.hpp"
#include "sweep/compile/compile_stage.hpp"
#include "sweep/results/controls.hpp"
#include "sweep/results/verdict.hpp"
#include "sweep/run/work.hpp"
#include "sweep/store/resume.hpp"
#include "sweep/timing/decision.hpp"
#include "sweep/timing/peaks.hpp"
#include "sweep/timing/screening.hpp"

namespace kjit::sweep {
namespace {

// Calls `visit(index)` for each configuration that is new since the last call.
template <class Visit>
void visit_new(const SweepContext& context, ProblemState& state, Stage stage, Visit visit) {
  const std::vector<spec::Configuration>& configurations = state.problem.configurations;
  const std::size_t first = state.outcome.results.size();
  state.add_results();
  for (std::size_t i = first; i < configurations.size(); ++i)
    context.kernels.announce(configurations[i]);
  for (std::size_t i = first; i < configurations.size(); ++i) {
    context.progress.report(stage, i);
    visit(i);
  }
}

bool compile(const SweepContext& context, ProblemState& state, std::size_t index) {
  return run_compile_stage(context.planning, context.kernels, state, index);
}

// Sets the problem's `control_failure` and `error`.
void conclude(const spec::SweepSpec& spec, ProblemState& state, bool compile_only) {
  ProblemResult& outcome = state.outcome;
  outcome.control_failure = control_failure(spec, outcome.results, compile_only);
  require_sound_result(
      outcome, std::ranges::count(spec.kernels, Role::candidate, &spec::KernelDecl::role) > 0);
  // A broken reference is the more useful error wherever it may be why there is no winner.
  const bool has_winner = outcome.error.empty() && !outcome.best_by_kernel.empty();
  if (!state.reference_failure.empty() && !has_winner) outcome.error = state.reference_failure;
}

void screen(const SweepContext& context, DeviceContext& device, ProblemState& state,
            DeviceEvaluator& evaluator, const ExtendProblem& extend) {
  Screening screening(evaluator, contention_ratio(context.planning.backend));
  const bool is_search = context.planning.spec.search.budget().is_limited();
  // Configurations that are the same launch share one stored result, so they share this too.
  std::map<std::string, double> screened_us;
  const auto time_batch = [&] {
    const std::vector<std::size_t> timed = screening.time_batch();
    if (is_search) {
      for (const std::size_t index : timed) {
        Result& result = state.outcome.results[index];
        result.screened_us =
            screened_us.try_emplace(state.keys[index], result.timing.value().median_us)
                .first->second;
      }
    }
    evaluator.store(timed);
    device.workspace.cache().trim();
  };
  const auto screen_one = [&](std::size_t index) {
    if (!compile(context, state, index)) return;
    const spec::Configuration& configuration = state.problem.configurations[index];
    state.keys[index] = device.journal.key_for(configuration);
    const std::optional<Result> stored = context.options.resume && is_resumable(configuration)
                                             ? device.journal.find_result(state.keys[index])
                                             : std::nullopt;
    if (!stored) return screening.add(index);
    resume_result(state.outcome.results[index], *stored);
    screening.note_time(*stored);
    if (!is_sound(*stored)) evaluator.store({index});  // Client::best goes by the latest result
  };
  do {
    visit_new(context, state, Stage::checking, [&](std::size_t index) {
      // Use the device while waiting for the compiler.
      if (screening.has_batch() && !context.kernels.is_ready(state.problem.configurations[index]))
        time_batch();
      screen_one(index);
      if (screening.is_batch_due()) time_batch();
    });
    time_batch();
  } while (extend(state.outcome));
}

void reach_verdict(const SweepContext& context, DeviceContext& device, ProblemState& state,
                   DeviceEvaluator& evaluator) {
  Journal& journal = device.journal;
  ProblemResult& outcome = state.outcome;
  const Objective objective = context.objective;
  if (context.options.resume && !device.sanitizer && objective == Objective::time &&
      is_resumable(outcome)) {
    if (std::optional<ProblemResult> stored = journal.find_verdict(state.keys, outcome))
      return resume_verdict(outcome, std::move(*stored));
  }
  const std::vector<std::size_t> finalists =
      decide(outcome, ranked_kernels(state.problem.configurations), evaluator,
             contention_ratio(context.planning.backend), objective);
  conclude(context.planning.spec, state, false);
  if (outcome.error.empty() && objective == Objective::time)
    journal.add_verdict(state.keys, outcome);
  evaluator.store(finalists);
}

}  // namespace

ProblemResult compile_problem(const SweepContext& context, spec::Problem& problem,
                              const ExtendProblem& extend) {
  ProblemState state(problem);
  do {
    visit_new(context, state, Stage::compiling,
              [&](std::size_t index) { compile(context, state, index); });
  } while (extend(state.outcome));
  context.progress.report(Stage::compiling, problem.configurations.size());
  conclude(context.planning.spec, state, true);
  return std::move(state.outcome);
}

ProblemResult compile_in_batches(const SweepContext& context, spec::Problem& problem,
                                 const std::vector<spec::KernelSpace>& spaces, std::size_t max_kept,
                                 const std::function<void(const spec::Problem& batch)>& inspect) {
  ProblemState whole(problem);
  std::map<std::pair<std::string, Status>, std::size_t> counts;
  Observer* observer = context.options.observer;
  const auto compile_batch = [&](spec::Problem& batch) {
    ProblemState state(batch);
    visit_new(context, state, Stage::compiling,
              [&](std::size_t index) { compile(context, state, index); });
    inspect(batch);
    context.progress.finish_batch(batch.configurations.size());
    context.kernels.forget_if_over(compile_batch_size);
    if (!state.reference_failure.empty()) whole.reference_failure = state.reference_failure;
    const bool is_taken = observer != nullptr && observer->take_results(state.outcome);
    for (Result& result : state.outcome.results) {
      if (is_taken && ++counts[{result.kernel, result.status}] > max_kept) {
        ++whole.outcome.omitted[result.status];
      } else {
        whole.outcome.results.push_back(std::move(result));
      }
    }
  };
  for_each_batch(context.planning, context.kernels.announcer(), spaces, problem, compile_batch_size,
                 compile_batch);
  conclude(context.planning.spec, whole, true);
  return std::move(whole.outcome);
}

ProblemResult check_problem(const SweepContext& context, DeviceContext& device,
                            spec::Problem& problem, const ExtendProblem& extend) {
  ProblemState state(problem);
  DeviceEvaluator evaluator(device, context.planning.spec, state, context.options.cancellation);
  std::vector<std::size_t> passed;
  do {
    visit_new(context, state, Stage::checking, [&](std::size_t index) {
      if (!compile(context, state, index)) return;
      state.keys[index] = device.journal.key_for(problem.configurations[index]);
      if (evaluator.check(index, min_check_launches)) passed.push_back(index);
      if (Result& result = state.outcome.results[index]; !result.checked && result.message.empty())
        result.message = "there is no reference";
      device.workspace.cache().trim();
    });
  } while (extend(state.outcome));
  device.workspace.cache().clear();
  evaluator.sanitize(passed);
  conclude(context.planning.spec, state, false);
  ProblemResult& outcome = state.outcome;
  const auto failed = std::ranges::count_if(outcome.results, [](const Result& result) {
    return result.role != Role::control && !is_sound(result) && result.status != Status::pruned &&
           result.status != Status::skipped;
  });
  if (failed > 0 && outcome.error.empty())
    outcome.error = fmt::format("{} of {} configurations failed", failed, outcome.results.size());
  return std::move(outcome);
}

ProblemResult measure_problem(const SweepContext& context, DeviceContext& device,
                              spec::Problem& problem, const ExtendProblem& extend) {
  ProblemState state(problem);
  DeviceEvaluator evaluator(device, context.planning.spec, state, context.options.cancellation);
  screen(context, device, state, evaluator, extend);
  context.progress.report(Stage::confirming, problem.configurations.size());
  reach_verdict(context, device, state, evaluator);
  device.workspace.cache().clear();

  std::vector<Result>& results = state.outcome.results;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (const std::optional<Timing>& timing = results[i].timing)
      results[i].arithmetic_peak =
          arithmetic_peak(device.device.info(), problem.configurations[i], timing->tflop_per_s);
    if (!results[i].is_finalist()) continue;
    spec::Generalisation general = generalise(
        context.planning, problem, problem.configurations[i],
        [&](const Code& code) -> const KernelInfo& { return context.kernels.outcome(code); });
    results[i].constraints = std::move(general.constraints);
    results[i].derived = std::move(general.derived);
    results[i].geometries = std::move(general.geometries);
    results[i].launch_digest = launch_digest(context.planning.spec, problem.configurations[i]);
  }
  if (context.options.time_oracles) {
    for (const auto& [kernel, index] : state.outcome.best_by_kernel)
      results[index].oracle_us = device.checker.oracle_us(problem.configurations[index]);
    device.workspace.cache().clear();
  }
  state.outcome.winner_rows = device.journal.winner_rows(problem, state.outcome);
  return std::move(state.outcome);
}

}  // namespace kjit::sweep
