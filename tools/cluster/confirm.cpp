#include "tools/cluster/confirm.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/reject.hpp"
#include "sweep/compile/code_digests.hpp"
#include "sweep/results/verdict.hpp"
#include "sweep/run/device_choice.hpp"
#include "sweep/run/sweep_run.hpp"
#include "sweep/store/record_keys.hpp"
#include "tools/cluster/merge.hpp"

namespace kjit::cluster {
namespace {

using sweep::ProblemResult;
using sweep::Result;
using sweep::SweepResult;

std::size_t index_of(const ProblemResult& problem, std::size_t ordinal) {
  return std::ranges::lower_bound(problem.results, ordinal, {}, &Result::ordinal) -
         problem.results.begin();
}

// Adds each configuration whose time in its shard is faster than its kernel's winner in this final,
// as an unsharded sweep does. If all of a kernel's finalists failed here, it adds all that kernel's
// timed configurations. Returns whether it added any.
bool add_faster_than_winner(const ProblemResult& whole, const ProblemResult& final,
                            std::set<std::size_t>& selected) {
  const std::size_t before = selected.size();
  for (const Result& result : whole.results) {
    const auto winner = final.best_by_kernel.find(result.kernel);
    if (result.timing &&
        (winner == final.best_by_kernel.end() ||
         result.timing->median_us < final.results[winner->second].timing.value().median_us))
      selected.insert(result.ordinal);
  }
  return selected.size() > before;
}

// The problem's finalists, and one configuration of each kernel that has none. Every kernel must be
// present, since which kernels can be ranked depends on all of them.
std::set<std::size_t> select_for_final(const ProblemResult& problem) {
  std::set<std::size_t> selected;
  std::set<std::string> present;
  const auto select_result = [&](const Result& result) {
    selected.insert(result.ordinal);
    present.insert(result.kernel);
  };
  for (const Result& result : problem.results) {
    if (result.is_finalist()) select_result(result);
  }
  for (const Result& result : problem.results) {
    if (result.status != sweep::Status::skipped && !present.contains(result.kernel))
      select_result(result);
  }
  return selected;
}

[[noreturn]] void reject_other_code(const std::string& what) {
  reject(what + " is not compiled here as it was in its shard; a header or the compiler differs");
}

void require_same_code(const ProblemResult& whole, const ProblemResult& final) {
  for (const Result& result : final.results) {
    const std::size_t index = index_of(whole, result.ordinal);
    if (index < whole.results.size() && whole.results[index].fingerprint == result.fingerprint)
      continue;
    reject_other_code(fmt::format("{} {}", result.kernel, describe(result.params)));
  }
}

void take_verdict(ProblemResult& whole, ProblemResult final) {
  const auto in_whole = [&](std::size_t index) {
    return index_of(whole, final.results[index].ordinal);
  };
  if (final.best) final.best = in_whole(*final.best);
  for (auto& [kernel, index] : final.best_by_kernel) index = in_whole(index);
  for (Result& result : final.results)
    whole.results[index_of(whole, result.ordinal)] = std::move(result);
  final.results = std::move(whole.results);
  whole = std::move(final);
}

void time_together(SweepResult& merged, sweep::Selection selection,
                   const sweep::ShardOrigin& origin, std::uint32_t index,
                   sweep::Observer& observer) {
  const sweep::Sweep job = sweep::Sweep::file(origin.job.file, origin.job.options);
  if (job_identity(job.loaded()) != origin.identity)
    reject(origin.job.file + ", or a source of it, has changed since the shards ran");
  Device device = Client().open_device(merged.device.backend, index);
  const DeviceInfo here = sweep::as_targeted(device.info(), origin.job.options);
  if (model_of(here) != model_of(merged.device))
    reject("the device here is {}, not {}", model_of(here), model_of(merged.device));

  while (!selection.empty()) {
    SweepResult finals = run_sweep(job.loaded(), {&observer}, &device, selection);
    if (const auto kernel = sweep::differing_digest(merged.code_digests, finals.code_digests))
      reject_other_code(*kernel);
    if (const auto path = sweep::differing_digest(merged.file_digests, finals.file_digests))
      reject(*path + " has changed since the shards ran");
    merged.compiled += finals.compiled;
    merged.seconds += finals.seconds;
    const bool is_void = finals.is_void();
    for (ProblemResult& final : finals.problems) {
      ProblemResult& whole = merged.problems[final.ordinal];
      require_same_code(whole, final);
      if (!is_void && add_faster_than_winner(whole, final, selection.at(final.ordinal))) continue;
      selection.erase(final.ordinal);
      take_verdict(whole, std::move(final));
    }
    for (const std::string& warning : finals.warnings) merged.warn_once(warning);
  }
  withdraw_void_verdicts(merged);
}

}  // namespace

void confirm(SweepResult& merged, const sweep::ShardOrigin& origin, std::uint32_t device,
             sweep::Observer& observer) try {
  sweep::Selection selection;
  for (const ProblemResult& problem : merged.problems) {
    if (problem.unconfirmed) selection[problem.ordinal] = select_for_final(problem);
  }
  if (!selection.empty()) time_together(merged, std::move(selection), origin, device, observer);
} catch (const Error& error) {
  warn_of_unconfirmed(merged, error.what());
}

void warn_of_unconfirmed(SweepResult& merged, const std::string& reason) {
  if (std::ranges::none_of(merged.problems, &ProblemResult::unconfirmed)) return;
  merged.warnings.push_back("split problems are unconfirmed, and have no winner: " + reason);
}

}  // namespace kjit::cluster
