#include "sweep/run/device_evaluator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "sweep/compile/compile_stage.hpp"
#include "sweep/compile/progress.hpp"

namespace kjit::sweep {
namespace {

// Explaining a failure downloads a whole output or starts a tool, so it is limited on each problem.
constexpr std::size_t max_explained_configurations = 10;
constexpr std::uint64_t max_explained_elements = 1 << 25;

}  // namespace

// Returns the error that `work` ends with, if any. A lost worker or a lack of memory may not be the
// kernel's doing, so those get a second try.
template <class Work>
std::optional<Error> DeviceEvaluator::attempt(Work work) {
  stop_if_cancelled(cancellation_);
  for (bool first = true;; first = false) {
    try {
      work();
      return std::nullopt;
    } catch (const Error& error) {
      if (ends_sweep(error)) throw;
      if (first && error.code() == ErrorCode::out_of_memory) context_.workspace.cache().clear();
      if (!first ||
          (error.code() != ErrorCode::connection_lost && error.code() != ErrorCode::out_of_memory))
        return error;
    }
  }
}

void DeviceEvaluator::store(const Indices& indices) {
  for (const std::size_t index : indices)
    context_.journal.add_result(state_.keys[index], state_.problem, result(index));
  context_.journal.flush();
}

void DeviceEvaluator::fail(std::size_t index, const Error& error) {
  Result& failed = state_.outcome.results[index];
  failed.status = status_for(error.code());
  failed.checked = failed.consistent = false;
  failed.message = error.what();
  if (error.code() == ErrorCode::fault)
    failed.message +=
        hint_for_fault(state_.problem.configurations[index], context_.workspace.kernels());
  if (error.code() == ErrorCode::fault && context_.sanitizer &&
      ++explained_ <= max_explained_configurations) {
    if (const std::string place =
            context_.sanitizer->locate_fault(state_.problem.configurations[index]);
        !place.empty())
      failed.message += "; memcheck: " + place;
  }
  if (error.code() == ErrorCode::out_of_memory)
    failed.message +=
        fmt::format("; to check it takes {} in all",
                    describe_bytes(state_.problem.configurations[index].bytes_to_check()));
  failed.timing.reset();
  failed.interval.reset();
  if (error.code() == ErrorCode::bad_reference) state_.reference_failure = error.what();
  // Store only faults and time-outs. Other failures may be transient, and are cheap to repeat.
  if (error.code() == ErrorCode::fault || error.code() == ErrorCode::timeout) store({index});
}

void DeviceEvaluator::mark_wrong(std::size_t index, const std::string& message,
                                 const std::vector<Finding>& findings) {
  Result& wrong = state_.outcome.results[index];
  wrong.status = Status::wrong;
  wrong.checked = wrong.consistent = false;
  wrong.message = message;
  wrong.findings = findings;
  wrong.timing.reset();
  wrong.interval.reset();
  store({index});
}

// Launching again is safe only if the kernel kept to its outputs. A race may give other errors this
// time, and those are not reported.
void DeviceEvaluator::explain_mismatches(std::size_t index, CheckReport& report) try {
  const spec::Configuration& configuration = state_.problem.configurations[index];
  std::vector<std::string> outputs;
  for (const Finding& finding : report.findings) {
    if (finding.defect == Defect::out_of_bounds || finding.defect == Defect::input_changed) return;
    if (finding.defect == Defect::differs && configuration.compared.contains(finding.buffer) &&
        configuration.buffers.at(finding.buffer).spec.count <= max_explained_elements)
      outputs.push_back(finding.buffer);
  }
  if (outputs.empty() || !configuration.kernel->must_differ.empty() ||
      ++explained_ > max_explained_configurations)
    return;
  for (Mismatch& mismatch : context_.checker.find_mismatches(configuration, outputs)) {
    const auto find = [&](Defect defect) {
      return std::ranges::find_if(report.findings, [&](const Finding& one) {
        return one.buffer == mismatch.map.buffer && one.defect == defect;
      });
    };
    Finding& finding = *find(Defect::differs);
    if (finding.count != mismatch.count ||
        std::cmp_not_equal(finding.first_index, mismatch.first_index))
      continue;
    finding.message += "; " + describe(mismatch, find(Defect::unwritten) == report.findings.end());
    state_.outcome.results[index].error_maps.push_back(std::move(mismatch.map));
  }
} catch (const Error& error) {
  if (ends_sweep(error)) throw;
}

bool DeviceEvaluator::check(std::size_t index, std::uint32_t launches) {
  Check found;
  if (const std::optional<Error> error = attempt([&] {
        spec::Configuration& configuration = state_.problem.configurations[index];
        found = result(index).status == Status::compiled
                    ? context_.checker.first_check(configuration, launches)
                    : context_.checker.check(configuration, {launches});
      })) {
    fail(index, *error);
    return false;
  }
  found.record_in(state_.outcome.results[index]);
  if (found.report.ok()) return true;
  if (found.report.launches > 1) raced_.insert(result(index).kernel);
  explain_mismatches(index, found.report);
  mark_wrong(index, found.report.message(), found.report.findings);
  return false;
}

std::vector<Launch> DeviceEvaluator::launches_of(const Indices& indices) {
  std::vector<Launch> arms;
  arms.reserve(indices.size());
  for (const std::size_t index : indices)
    arms.push_back(context_.workspace.launch(state_.problem.configurations[index]));
  return arms;
}

template <class Time>
std::optional<std::vector<Timing>> DeviceEvaluator::run_timing(const Indices& indices,
                                                               const TimeOptions& options,
                                                               Time time) {
  TimeOptions seeded = options;
  seeded.cache = spec_.cache;
  seeded.seed = spec_.seed + ++timing_requests_;
  RecheckedTimings timed;
  if (const std::optional<Error> error = attempt([&] { timed = time(seeded); })) {
    if (!error->culprit() && indices.size() > 1) throw Error(*error);
    fail(indices.at(error->culprit().value_or(0)),
         Error(error->code(),
               fmt::format("{}; it passed its check, and failed over the many launches of timing",
                           error->what())));
    return std::nullopt;
  }
  for (std::size_t i = 0; i < timed.reports.size(); ++i) {
    if (!timed.reports[i].ok())
      mark_wrong(indices[i], timed.reports[i].message(), timed.reports[i].findings);
  }
  if (!std::ranges::all_of(timed.reports, &CheckReport::ok)) return std::nullopt;
  for (std::size_t i = 0; i < indices.size(); ++i)
    state_.outcome.results[indices[i]].timing = timed.timings[i];
  return timed.timings;
}

std::optional<std::vector<Timing>> DeviceEvaluator::time(const Indices& indices,
                                                         const TimeOptions& options) {
  return run_timing(indices, options, [&](const TimeOptions& seeded) {
    return RecheckedTimings{context_.device.time(launches_of(indices), seeded), {}};
  });
}

// Fresh inputs need as much memory again, and a reference that works for them. Failing that, the
// recheck uses the timed inputs, and can still find a kernel that stops working.
RecheckedTimings DeviceEvaluator::time_and_recheck(const Indices& indices,
                                                   const TimeOptions& options) {
  const auto time_with = [&](auto choose_inputs) {
    std::vector<spec::Configuration> fresh;
    fresh.reserve(indices.size());
    for (const std::size_t index : indices)
      fresh.push_back(choose_inputs(state_.problem.configurations[index]));
    std::vector<Recheck> rechecks;
    rechecks.reserve(indices.size());
    for (std::size_t i = 0; i < indices.size(); ++i)
      rechecks.push_back(
          context_.checker.recheck(state_.problem.configurations[indices[i]], fresh[i]));
    return context_.device.time_and_recheck(launches_of(indices), rechecks, options);
  };
  try {
    return time_with(
        [&](const spec::Configuration& one) { return context_.checker.with_fresh_inputs(one); });
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory && error.code() != ErrorCode::bad_reference) throw;
    for (const std::size_t index : indices) {
      std::vector<std::string>& flags = state_.outcome.results[index].flags;
      if (flags.empty())
        flags.push_back(fmt::format("not rechecked with new inputs: {}", error.what()));
    }
  }
  context_.workspace.cache().clear();
  return time_with(std::identity());
}

bool DeviceEvaluator::sanitize(const Indices& indices) {
  if (!context_.sanitizer) return true;
  Indices pending;
  std::vector<const spec::Configuration*> configurations;
  for (const std::size_t index : indices) {
    if (!sanitized_.insert(index).second) continue;
    pending.push_back(index);
    configurations.push_back(&state_.problem.configurations[index]);
  }
  const std::vector<std::string> findings = context_.sanitizer->run(configurations);
  for (std::size_t i = 0; i < pending.size(); ++i) {
    if (!findings[i].empty()) mark_wrong(pending[i], findings[i], {});
  }
  return std::ranges::all_of(findings, &std::string::empty);
}

std::optional<std::vector<Timing>> DeviceEvaluator::time_finalists(const Indices& indices,
                                                                   const TimeOptions& options) {
  if (!sanitize(indices)) return std::nullopt;
  return run_timing(indices, options,
                    [&](const TimeOptions& seeded) { return time_and_recheck(indices, seeded); });
}

}  // namespace kjit::sweep
