#include "client/engine/device_evaluator.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "client/engine/compile_stage.hpp"
#include "client/engine/progress.hpp"

namespace kjit::sweep {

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
      if (first && error.code() == ErrorCode::out_of_memory) context_.workspace.clear();
      if (!first ||
          (error.code() != ErrorCode::connection_lost && error.code() != ErrorCode::out_of_memory))
        return error;
    }
  }
}

void DeviceEvaluator::store(const std::vector<std::size_t>& indices) {
  for (const std::size_t index : indices)
    context_.journal.add_result(state_.keys[index], state_.problem, result(index));
  context_.journal.flush();
}

void DeviceEvaluator::fail(std::size_t index, const Error& error) {
  Result& failed = state_.outcome.results[index];
  failed.status = status_for(error.code());
  failed.message = error.what();
  failed.timing.reset();
  failed.interval.reset();
  if (error.code() == ErrorCode::bad_reference) state_.reference_failure = error.what();
  // Store only faults and time-outs. Other failures may be transient, and are cheap to repeat.
  if (error.code() == ErrorCode::fault || error.code() == ErrorCode::timeout) store({index});
}

bool DeviceEvaluator::check(std::size_t index, std::uint32_t launches) {
  const Configuration& configuration = state_.problem.configurations[index];
  CheckReport report;
  const std::optional<Error> error = attempt([&] {
    const Reference reference = context_.workspace.reference(configuration);
    report = context_.device.check(context_.workspace.launch(configuration), reference, {launches});
  });
  if (error) {
    fail(index, *error);
    return false;
  }
  Result& checked = state_.outcome.results[index];
  checked.status = report.ok() ? Status::ok : Status::wrong;
  checked.message = report.message();
  checked.checked = report.compared > 0;
  checked.max_error = report.max_error;
  checked.findings = report.findings;
  if (report.ok()) return true;
  checked.timing.reset();
  store({index});
  // A write that reached a guard may also have damaged other buffers.
  if (std::ranges::count(report.findings, Defect::out_of_bounds, &Finding::defect) > 0)
    context_.workspace.clear();
  return false;
}

std::optional<std::vector<Timing>> DeviceEvaluator::time(const std::vector<std::size_t>& indices,
                                                         const TimeOptions& options) {
  TimeOptions seeded = options;
  seeded.cache = spec_.cache;
  seeded.seed = spec_.seed + ++timing_requests_;
  std::vector<Timing> timings;
  const std::optional<Error> error = attempt([&] {
    std::vector<Launch> arms;
    arms.reserve(indices.size());
    for (const std::size_t index : indices)
      arms.push_back(context_.workspace.launch(state_.problem.configurations[index]));
    timings = context_.device.time(arms, seeded);
  });
  if (error) {
    if (!error->culprit() && indices.size() > 1) throw Error(*error);
    fail(indices.at(error->culprit().value_or(0)),
         Error(error->code(),
               concat(error->what(),
                      "; it passed its check, and failed over the many launches of timing")));
    return std::nullopt;
  }
  for (std::size_t i = 0; i < indices.size(); ++i)
    state_.outcome.results[indices[i]].timing = timings[i];
  return timings;
}

}  // namespace kjit::sweep
