#include "client/sweep/problem_run.hpp"

#include <algorithm>
#include <span>

#include "base/text.hpp"
#include "client/sweep/constraints.hpp"
#include "client/sweep/plan.hpp"
#include "client/sweep/verdict.hpp"

namespace kjit::sweep {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A batch is timed, and stored, when it reaches either.
constexpr std::size_t max_batch_size = 24;
constexpr auto max_batch_age = 250ms;

// A finalist is checked over as many launches as fit in this time, within these bounds.
constexpr double recheck_us = 20'000;
constexpr double min_rechecks = 3;
constexpr double max_rechecks = 12;

// How far behind a screened configuration may be and still contend. A CPU's times are disturbed by
// the compilers that run beside them.
constexpr double gpu_reach = 1.12;
constexpr double cpu_reach = 1.5;

// Screening gives up on what is this many times further behind.
constexpr double hopeless_factor = 1.8;

Status status_for(ErrorCode code) {
  switch (code) {
    case ErrorCode::compile_error:
    case ErrorCode::compiler_crash:
      return Status::compile_error;
    case ErrorCode::fault:
    case ErrorCode::connection_lost:
      return Status::fault;
    case ErrorCode::timeout:
      return Status::timeout;
    case ErrorCode::unsupported:
    case ErrorCode::bad_reference:
      return Status::skipped;
    default:
      return Status::launch_error;
  }
}

// A library's version is not in the key, so its results are never taken from the store.
bool uses_library(const Configuration& configuration) {
  for (const Steps* steps :
       {&configuration.setup, &configuration.steps, &configuration.reference}) {
    if (std::any_of(steps->begin(), steps->end(),
                    [](const StepRecipe& step) { return !step.code.library.empty(); }))
      return true;
  }
  return false;
}

}  // namespace

ProblemRun::ProblemRun(const Planning& planning, const Problem& problem, Catalog& catalog,
                       std::optional<Rig> rig, Notify notify)
    : planning_(planning),
      problem_(problem),
      catalog_(catalog),
      rig_(rig),
      notify_(std::move(notify)),
      outcome_{.name = problem.name,
               .values = problem.values,
               .place = problem.share.problem,
               .parts = problem.share.parts} {}

void ProblemRun::screen_the_new() {
  const std::size_t first = outcome_.results.size();
  for (const Configuration& configuration : std::span(problem_.configurations).subspan(first)) {
    outcome_.results.push_back({.kernel = configuration.kernel->name,
                                .role = configuration.kernel->role,
                                .params = configuration.params,
                                .columns = configuration.columns,
                                .place = configuration.place});
    catalog_.announce(configuration);
  }
  keys_.resize(outcome_.results.size());
  for (std::size_t i = first; i < problem_.configurations.size(); ++i) {
    notify_(rig_ ? "checking" : "compiling", i);
    // Waiting for the compiler is a good time to use the device.
    if (!batch_.empty() && !catalog_.is_ready(problem_.configurations[i])) time_batch();
    screen(i);
    if (batch_.size() >= max_batch_size ||
        (!batch_.empty() && Clock::now() - batch_started_ > max_batch_age))
      time_batch();
  }
  if (rig_) time_batch();
}

ProblemResult ProblemRun::run(const std::function<bool(const ProblemResult&)>& extend) {
  screen_the_new();
  while (extend(outcome_)) screen_the_new();
  if (!rig_) {
    conclude();
    return outcome_;
  }
  notify_("confirming", problem_.configurations.size());
  if (!resume_verdict()) {
    race();
    conclude();
    if (outcome_.error.empty()) rig().journal.note_verdict(keys_, outcome_);
    rig().journal.flush();
  }
  rig().workspace.clear();
  for (std::size_t i = 0; i < outcome_.results.size(); ++i) {
    Result& result = outcome_.results[i];
    result.columns = problem_.configurations[i].columns;  // a stored verdict has those of its day
    result.place = problem_.configurations[i].place;
    if (result.is_finalist())
      result.constraints = constraints_of(planning_, problem_, problem_.configurations[i]);
  }
  return outcome_;
}

void ProblemRun::conclude() {
  judge(planning_.spec, outcome_, !rig_);
  // Nothing can be checked by a broken reference, so compiling alone must not pass for success.
  if (!reference_failure_.empty() &&
      (!outcome_.error.empty() || !rig_ || (outcome_.parts > 1 && outcome_.best_by_kernel.empty())))
    outcome_.error = reference_failure_;
}

// A worker can also be lost through no fault of the kernel's, so that alone is tried twice.
template <class Work>
std::optional<Error> ProblemRun::attempt(Work work) {
  for (bool first = true;; first = false) {
    try {
      work();
      return std::nullopt;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::unavailable || error.code() == ErrorCode::version_mismatch)
        throw;
      if (first && error.code() == ErrorCode::out_of_memory) rig().workspace.clear();
      if (!first ||
          (error.code() != ErrorCode::connection_lost && error.code() != ErrorCode::out_of_memory))
        return error;
    }
  }
}

void ProblemRun::store(std::size_t index) {
  rig().journal.note(keys_[index], problem_, outcome_.results[index]);
}

void ProblemRun::fail(std::size_t index, const Error& error) {
  Result& result = outcome_.results[index];
  result.status = status_for(error.code());
  result.message = error.what();
  result.timing.reset();
  result.interval.reset();
  if (error.code() == ErrorCode::bad_reference) reference_failure_ = error.what();
  // The others may be down to the moment, and cost nothing to find again.
  if (error.code() != ErrorCode::fault && error.code() != ErrorCode::timeout) return;
  store(index);
  rig().journal.flush();
}

bool ProblemRun::is_runnable(std::size_t index) {
  const Configuration& configuration = problem_.configurations[index];
  Result& result = outcome_.results[index];
  const auto stop = [&](Status status, std::string message) {
    result.status = status;
    result.message = std::move(message);
    return false;
  };
  if (!configuration.failure.empty())
    return stop(configuration.unsupported ? Status::skipped : Status::compile_error,
                configuration.failure);
  for (const Steps* steps :
       {&configuration.steps, &configuration.setup, &configuration.reference}) {
    for (const StepRecipe& step : *steps) {
      const KernelInfo& info = catalog_.kernel(step.code).outcome();
      if (info.error != ErrorCode::none) {
        if (status_for(info.error) != Status::compile_error)
          throw Error(info.error, info.log);  // no compiler, or a bad flag
        if (steps != &configuration.reference) return stop(Status::compile_error, info.log);
        reference_failure_ = "the reference does not compile: " + info.log;
        return stop(Status::skipped, "the reference does not compile");
      }
      if (steps != &configuration.steps || !step.code.library.empty()) continue;
      if (result.fingerprint.empty()) result.fingerprint = info.fingerprint;
      Resources most = result.resources.value_or(Resources());
      result.resources = {std::max(most.registers, info.registers),
                          std::max(most.stack_bytes, info.stack_bytes),
                          std::max(most.spill_bytes, info.spill_bytes),
                          std::max(most.shared_bytes, info.shared_bytes)};
      if (auto broken = broken_limit(planning_, problem_, configuration, step, info))
        return stop(Status::pruned, *broken);
    }
  }
  return rig_ || stop(Status::compiled, "");
}

void ProblemRun::screen(std::size_t index) {
  if (!is_runnable(index)) return;
  const Configuration& configuration = problem_.configurations[index];
  keys_[index] = rig().journal.key_of(configuration);
  if (resume(index)) return;
  if (batch_.empty()) batch_started_ = Clock::now();
  // Twice: a kernel that leaves its scratch dirty may skip its work from then on, and so look fast.
  if (check(index, 2)) batch_.push_back(index);
}

bool ProblemRun::resume(std::size_t index) {
  const bool may = rig().resume && !uses_library(problem_.configurations[index]);
  const std::optional<Result> stored = may ? rig().journal.find(keys_[index]) : std::nullopt;
  if (!stored) return false;
  Result& result = outcome_.results[index];
  result.status = stored->status;
  result.message = stored->message;
  result.checked = stored->checked;
  result.max_error = stored->max_error;
  result.findings = stored->findings;
  result.timing = stored->timing;
  result.resumed = true;
  note_time(result);
  return true;
}

bool ProblemRun::check(std::size_t index, std::uint32_t launches) {
  const Configuration& configuration = problem_.configurations[index];
  CheckReport report;
  const std::optional<Error> error = attempt([&] {
    const Reference reference = rig().workspace.reference(configuration);
    report = rig().device.check(rig().workspace.launch(configuration), reference, {launches});
  });
  if (error) {
    fail(index, *error);
    return false;
  }
  Result& result = outcome_.results[index];
  result.status = report.ok() ? Status::ok : Status::wrong;
  result.message = report.message();
  result.checked = report.compared > 0;
  result.max_error = report.max_error;
  result.findings = report.findings;
  if (report.ok()) return true;
  result.timing.reset();
  store(index);
  rig().journal.flush();
  // A write that reached a guard may have gone further.
  const auto strays = [](const Finding& finding) {
    return finding.defect == Defect::out_of_bounds;
  };
  if (std::any_of(report.findings.begin(), report.findings.end(), strays)) rig().workspace.clear();
  return false;
}

bool ProblemRun::recheck(std::size_t id) {
  const double fitting = recheck_us / outcome_.results[id].timing.value().median_us;
  return check(id, static_cast<std::uint32_t>(std::clamp(fitting, min_rechecks, max_rechecks)));
}

std::optional<std::vector<Timing>> ProblemRun::time(const std::vector<std::size_t>& ids,
                                                    const TimeOptions& options) {
  TimeOptions seeded = options;
  seeded.cache = planning_.spec.cache;
  seeded.seed = planning_.spec.seed + ++requests_;
  std::vector<Timing> timings;
  const std::optional<Error> error = attempt([&] {
    std::vector<Launch> arms;
    arms.reserve(ids.size());
    for (const std::size_t id : ids)
      arms.push_back(rig().workspace.launch(problem_.configurations[id]));
    timings = rig().device.time(arms, seeded);
  });
  if (error) {
    if (!error->culprit() && ids.size() > 1) throw Error(*error);
    fail(ids.at(error->culprit().value_or(0)),
         Error(error->code(),
               concat(error->what(),
                      "; it passed its check, and failed over the many launches of timing")));
    return std::nullopt;
  }
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (i == 0 || ids[i] != ids[0]) outcome_.results[ids[i]].timing = timings[i];
  }
  return timings;
}

double ProblemRun::reach() const {
  return planning_.backend == Backend::host ? cpu_reach : gpu_reach;
}

void ProblemRun::note_time(const Result& result) {
  if (!result.timing) return;
  double& leader = leaders_us_.try_emplace(result.kernel, result.timing->median_us).first->second;
  leader = std::min(leader, result.timing->median_us);
}

// A time beyond which none of these could contend; 0 while a kernel has nothing to be held against.
double ProblemRun::hopeless_us(const std::vector<std::size_t>& ids) const {
  double slowest = 0;
  for (const std::size_t id : ids) {
    const auto leader = leaders_us_.find(outcome_.results[id].kernel);
    if (leader == leaders_us_.end()) return 0;
    slowest = std::max(slowest, leader->second);
  }
  return hopeless_factor * reach() * slowest;
}

void ProblemRun::time_batch() {
  std::vector<std::vector<std::size_t>> groups{std::exchange(batch_, {})};
  while (!groups.empty()) {
    std::vector<std::size_t> group = std::move(groups.back());
    groups.pop_back();
    std::erase_if(group, [&](std::size_t index) { return !is_sound(index); });
    if (group.empty()) continue;
    try {
      TimeOptions options = screening_options();
      options.give_up_us = hopeless_us(group);
      if (!time(group, options)) {
        groups.push_back(group);
        continue;
      }
      for (const std::size_t index : group) {
        note_time(outcome_.results[index]);
        store(index);
      }
    } catch (const Error& error) {  // It names no culprit, so each is timed alone.
      if (error.code() == ErrorCode::unavailable || group.size() == 1) throw;
      for (const std::size_t index : group) groups.push_back({index});
    }
  }
  rig().journal.flush();
  rig().workspace.trim();
}

bool ProblemRun::resume_verdict() {
  const auto was_measured = [](const Result& result) {
    return result.status == Status::ok && !result.resumed;
  };
  if (!rig().resume || std::any_of(outcome_.results.begin(), outcome_.results.end(), was_measured))
    return false;
  std::optional<ProblemResult> stored = rig().journal.find_verdict(keys_, outcome_);
  if (!stored) return false;
  for (std::size_t i = 0; i < outcome_.results.size(); ++i) {
    Result& result = outcome_.results[i];
    if (result.status == Status::ok) (result = stored->results.at(i)).resumed = true;
  }
  stored->results = std::move(outcome_.results);
  stored->place = outcome_.place;
  stored->parts = outcome_.parts;
  outcome_ = std::move(*stored);
  return true;
}

void ProblemRun::race() try {
  while (true) {
    std::vector<Entrant> entrants;
    for (std::size_t i = 0; i < outcome_.results.size(); ++i) {
      if (!is_sound(i)) continue;
      const Timing& timing = outcome_.results[i].timing.value();
      const std::size_t kernel = problem_.configurations[i].kernel - planning_.spec.kernels.data();
      entrants.push_back({i, kernel,
                          *std::min_element(timing.samples_us.begin(), timing.samples_us.end()),
                          timing.median_us});
    }
    const Finals finals = run_race(std::move(entrants), *this, reach());
    if (finals.empty()) return;

    ProblemResult decided = outcome_;
    pick_winners(problem_, finals, decided);
    decided.noise = measure_noise(anchor_of(decided).value(), *this);
    if (!decided.noise) continue;  // the winner failed at the last
    compare_finalists(problem_, decided);
    outcome_ = std::move(decided);
    for (const auto& [index, timing] : finals) store(index);
    return;
  }
} catch (const Error& error) {
  if (error.code() == ErrorCode::unavailable) throw;
  outcome_.error = concat("the finalists could not be timed together: ", error.what());
}

}  // namespace kjit::sweep
