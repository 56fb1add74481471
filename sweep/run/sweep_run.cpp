#include "sweep/run/sweep_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/reject.hpp"
#include "base/scope_exit.hpp"
#include "sweep/compile/code_digests.hpp"
#include "sweep/results/verdict.hpp"
#include "sweep/run/caveats.hpp"
#include "sweep/run/device_choice.hpp"
#include "sweep/run/problem_run.hpp"
#include "sweep/run/range_tuning.hpp"
#include "sweep/search/problem_search.hpp"
#include "sweep/search/warm_start.hpp"

namespace kjit::sweep {
namespace {

using Clock = std::chrono::steady_clock;

bool states_bytes(const std::vector<spec::Problem>& problems) {
  return std::any_of(problems.begin(), problems.end(), [](const spec::Problem& problem) {
    return std::any_of(
        problem.configurations.begin(), problem.configurations.end(),
        [](const spec::Configuration& configuration) { return configuration.bytes > 0; });
  });
}

// One run of a sweep. Without a device it only compiles.
class SweepRun {
 public:
  SweepRun(Client& client, Device* device, const LoadedSweep& sweep, const RunOptions& options)
      : client_(client),
        sweep_(sweep),
        options_(options),
        daemon_(client.status()),
        result_{.name = sweep.spec.name,
                .device = device == nullptr
                              ? intended_device(client, sweep.job.options, options.device)
                              : as_targeted(device->info(), sweep.job.options),
                .compile_only = device == nullptr,
                .seed = sweep.spec.seed,
                .cache = sweep.spec.cache,
                .strategy = sweep.spec.search.strategy(),
                .warnings = sweep.spec.warnings},
        kernels_(client, result_.device, options.cancellation),
        planning_(kernels_.planning_for(sweep.spec)),
        warm_start_(planning_, sweep.job.options.start_from, result_.device) {
    result_.job = sweep.job;
    result_.ranges = ranges_of(sweep.spec);
    if (options.shard) result_.origin = {*options.shard, sweep.job, job_identity(sweep)};
    if (device == nullptr) return;
    if (sweep.job.options.objective == Objective::energy && result_.device.backend != Backend::cuda)
      reject("--objective energy needs an NVIDIA GPU, and this is the {} back end",
             to_string(result_.device.backend));
    device_.emplace(client, *device, kernels_, sweep.spec, result_.device, options.cancellation);
    if (sweep.job.options.sanitize)
      device_->sanitizer.emplace(client, kernels_, result_.device, sweep.spec.timeout);
    result_.check_only = options.check_only;
    result_.sanitized = sweep.job.options.sanitize;
  }

  SweepResult run(const std::optional<Selection>& selection) {
    const ScopeExit tell_files([&] {
      if (options_.observer != nullptr) options_.observer->files_read(kernels_.files().all());
    });
    Work work = plan_work(planning_, kernels_.announcer(), options_.shard, selection, !device_);
    const bool is_whole = !options_.shard && !selection;
    run_problems(work, is_whole);
    withdraw_void_verdicts(result_);
    add_caveats(work.problems);
    add_compile_totals();
    if (!is_whole) {
      result_.code_digests = find_code_digests(planning_, kernels_);
      result_.file_digests = kernels_.files().relative_to(sweep_.spec.folder);
    }
    result_.seconds = std::chrono::duration<double>(Clock::now() - started_).count();
    if (is_whole && sweep_.spec.is_stored) store_run(client_, result_);
    add_storage_warnings();
    return std::move(result_);
  }

 private:
  void run_problems(Work& work, bool is_whole) {
    for (const spec::Problem& problem : work.problems) {
      for (const spec::Configuration& configuration : problem.configurations)
        kernels_.announce(configuration);
    }
    Progress progress(options_, work.configurations);
    const SweepContext context{sweep_,   planning_, options_,
                               kernels_, progress,  sweep_.job.options.objective};
    for (std::size_t i = 0; i < work.problems.size(); ++i) {
      const double seconds =
          seconds_for_next(sweep_.spec.search.budget(), started_, work.problems.size() - i);
      spec::Problem& problem = work.problems[i];
      ProblemResult outcome = work.is_in_batches
                                  ? compile_large_problem(context, work, i)
                                  : run_problem(context, problem, work.spaces[i], seconds);
      progress.finish(outcome);
      if (problem.range_values.size() > 1 && device_ && is_whole && !options_.check_only) {
        add_stretch(context, problem, std::move(outcome), seconds);
        continue;
      }
      if (problem.range_values.size() > 1 && options_.shard)
        result_.warn_once(
            "a shard tunes only the largest value of each stretch of a range, and checks no edges");
      result_.problems.push_back(std::move(outcome));
    }
  }

  ProblemResult compile_large_problem(const SweepContext& context, Work& work, std::size_t index) {
    const std::size_t max_kept =
        std::max<std::size_t>(1, compile_batch_size / work.problems.size());
    bool is_first = index == 0;
    return compile_in_batches(context, work.problems[index], work.spaces[index], max_kept,
                              [&](const spec::Problem& batch) {
                                if (std::exchange(is_first, false))
                                  warn_of_duplicates(batch, result_);
                              });
  }

  void add_stretch(const SweepContext& context, const spec::Problem& point, ProblemResult tuned,
                   double seconds) {
    const RunProblem run = [&](spec::Problem& problem) {
      std::vector<spec::KernelSpace> spaces;
      if (problem.configurations.empty() && sweep_.spec.search.budget().is_limited()) {
        spaces = spaces_of(planning_, problem);
      } else if (problem.configurations.empty()) {
        std::vector<spec::Problem> alone{problem};
        add_all_configurations(planning_, kernels_.announcer(), alone);
        problem = std::move(alone[0]);
      }
      context.progress.add_to_total(problem.configurations.size());
      ProblemResult outcome = run_problem(context, problem, spaces, seconds);
      context.progress.finish(outcome);
      return outcome;
    };
    const ProblemResult* below = point.starts_range ? nullptr : &result_.problems.back();
    for (ProblemResult& outcome :
         refine_stretch(planning_, kernels_.announcer(), point, std::move(tuned), below, run))
      result_.problems.push_back(std::move(outcome));
  }

  ProblemResult run_problem(const SweepContext& context, spec::Problem& problem,
                            const std::vector<spec::KernelSpace>& spaces, double seconds) {
    ProblemSearch search(
        sweep_.spec, spaces, problem, std::max<std::size_t>(daemon_.compile_slots, replay_batch),
        seconds,
        [&](const spec::KernelSpace& space, const std::vector<Settings>& chosen) {
          add_configurations(planning_, space, chosen, kernels_.announcer(), problem);
        },
        [&](const spec::KernelSpace& space) { return warm_start_.points(space, problem, result_); },
        [&](const spec::KernelSpace& space, const std::vector<Settings>& chosen) {
          announce_constants(planning_, space, problem, chosen, kernels_.announcer());
        });
    const ExtendProblem extend = [&](const ProblemResult& so_far) { return search.extend(so_far); };
    ProblemResult outcome = !device_ ? compile_problem(context, problem, extend)
                            : options_.check_only
                                ? check_problem(context, *device_, problem, extend)
                                : measure_problem(context, *device_, problem, extend);
    outcome.space_size = search.space_size();
    warm_start_.add_finished(outcome);
    return outcome;
  }

  void add_caveats(const std::vector<spec::Problem>& problems) {
    try {
      if (device_ && !options_.check_only && states_bytes(problems))
        result_.measured_gb_per_s = device_->device.measure_bandwidth();
    } catch (const Error& error) {
      result_.warn_once(fmt::format("the peak bandwidth could not be measured: {}", error.what()));
    }
    if (problems.empty()) {
      result_.warn_once("a search is split only by problem, so some shards had nothing to do");
    } else {
      warn_of_duplicates(problems[0], result_);
    }
    flag_results(result_);
    warn_of_conditions(result_);
    warn_of_crowded_finals(result_);
  }

  void add_compile_totals() {
    const CompiledKernels::Totals totals = kernels_.totals();
    result_.compiled = totals.compiled;
    result_.cache_hits = totals.cache_hits;
    result_.compiler = totals.compiler;
    result_.compiler_notes = totals.compiler_notes;
    if (!totals.warning.empty()) result_.warn_once(totals.warning);
  }

  void add_storage_warnings() {
    if (device_ && !device_->journal.warning().empty())
      result_.warn_once(device_->journal.warning());
    for (const std::string& notice : client_.status().notices) {
      if (std::ranges::count(daemon_.notices, notice) == 0) result_.warn_once(notice);
    }
  }

  Clock::time_point started_ = Clock::now();
  Client& client_;
  const LoadedSweep& sweep_;
  const RunOptions& options_;
  DaemonStatus daemon_;  // as it was at the start
  SweepResult result_;
  CompiledKernels kernels_;
  spec::Planning planning_;
  WarmStart warm_start_;
  std::optional<DeviceContext> device_;
};

}  // namespace

SweepResult run_sweep(const LoadedSweep& sweep, const RunOptions& options, Device* device,
                      const std::optional<Selection>& selection) {
  require_runnable(sweep.spec);
  if (options.shard && options.shard->index >= options.shard->count)
    reject("there is no shard {} of {}", options.shard->index, options.shard->count);
  stop_if_cancelled(options.cancellation);
  // The connection is the run's own, so that the daemon drops its queued compiles when it ends.
  Client client;
  if (sweep.job.options.compile_only)
    return SweepRun(client, nullptr, sweep, options).run(selection);
  Device used = device != nullptr ? *device : open_device(client, sweep.job.options, options);
  return SweepRun(client, &used, sweep, options).run(selection);
}

}  // namespace kjit::sweep
