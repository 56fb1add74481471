#include "kjit/tuned.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"
#include "kjit/client.hpp"
#include "runtime/machine_code.hpp"
#include "sweep/store/winner_record.hpp"

namespace kjit {
namespace {

using detail::WinnerRecord;

std::vector<std::string> dimensions_of(const std::string& problem) {
  std::vector<std::string> dimensions = split(replace_all(problem, ",", " "), ' ');
  std::sort(dimensions.begin(), dimensions.end());
  return dimensions;
}

// Whether the latest sweep to run the winner's binary on its problem found it wrong. That sweep may
// have had other tolerances or data, and so have stored its result under another key.
bool is_disproved(Client& client, const WinnerRecord& winner) {
  const auto results_with = [&](const std::string& status) {
    const detail::RecordSubject& subject = winner.subject;
    std::vector<Measurement> rows =
        client.measurements({{}, subject.job, subject.device, "", subject.kernel, status});
    std::erase_if(rows, [&](const Measurement& row) {
      return !winner.is_subject_of(row) ||
             dimensions_of(row.problem) != dimensions_of(subject.problem);
    });
    return rows;
  };
  // Failures are few, so look for them before reading every result.
  if (results_with("wrong").empty() && results_with("fault").empty()) return false;
  const std::vector<Measurement> oldest_first = results_with("");
  return !oldest_first.empty() && oldest_first.back().status != "ok";
}

// Records of release 0.1.0 name no project, and come from a weaker check. They count only where
// there are no others.
std::vector<WinnerRecord> winners_for(Client& client, const DeviceInfo& device,
                                      const TunedQuery& query, const detail::IsWanted& is_wanted) {
  const std::string project = real_path(resolve_path(current_directory(), query.project));
  std::vector<WinnerRecord> current;
  std::vector<WinnerRecord> unplaced;
  for (const Measurement& row :
       client.measurements({{}, query.job, device.name, "", query.kernel, WinnerRecord::status})) {
    if (!is_wanted(row.problem)) continue;
    WinnerRecord winner = WinnerRecord::from_row(row);
    if (winner.cache != to_string(query.cache)) continue;
    if (winner.project.empty()) {
      const Compilation* first = winner.launch.functions.at(0).compilation();
      if (query.project.empty() ||
          (first != nullptr && real_path(first->source).starts_with(project + "/")))
        unplaced.push_back(std::move(winner));
    } else if (query.project.empty() || winner.project == project) {
      current.push_back(std::move(winner));
    }
  }
  return current.empty() ? unplaced : current;
}

// A folder that is gone does not count, since its project was moved or deleted. Nor does a second
// checkout whose winner is the very same launch.
void require_one_project(const std::vector<WinnerRecord>& fastest_first, const TunedQuery& query) {
  std::set<std::string> projects;
  std::set<std::string> launches;
  for (const WinnerRecord& winner : fastest_first) {
    if (is_directory(winner.project) && projects.insert(winner.project).second)
      launches.insert(winner.result_key);
  }
  if (launches.size() <= 1) return;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("several projects have a sweep named {}: {}. Set TunedQuery::project to "
                          "the folder of the one that you want",
                          query.job, join(projects, ", ")));
}

// Records of release 0.1.0 have no digest of the machine code, so their binary is compared, for as
// long as the cache keeps it.
bool is_measured_code(Client& client, Backend backend, const Compilation& measured,
                      const Kernel& kernel) {
  const KernelInfo& info = kernel.outcome();
  if (!measured.machine_code.empty()) return info.machine_code == measured.machine_code;
  if (info.fingerprint == measured.fingerprint) return true;
  if (info.machine_code.empty()) return false;  // it did not compile
  const std::string stored = client.cache().binary(measured.fingerprint);
  if (stored.empty()) return false;
  const runtime::ElfFile then(stored);
  const runtime::ElfFile now(kernel.binary());
  return runtime::machine_code_of(backend, then, info, false) ==
         runtime::machine_code_of(backend, now, info, false);
}

// Returns false if a source is missing, or no longer gives the code that was measured.
bool compile_again(Client& client, const Target& target, const LaunchPlan& plan,
                   std::vector<Tuned::Step>& steps) {
  for (const LaunchPlan::Step& step : plan.steps) {
    const Code& code = plan.code_of(step);
    if (const auto* call = code.get_if<LibraryCall>()) {
      steps.push_back({Kernel::library(call->library, code.entry), step.geometry});
      continue;
    }
    const Compilation& measured = *code.compilation();
    if (!is_file(measured.source)) return false;
    const Kernel kernel = client.compile_all(Source::file(measured.source), {code.variant()},
                                             target, code.options())[0];
    if (!is_measured_code(client, target.backend, measured, kernel)) return false;
    steps.push_back({kernel, step.geometry});
  }
  return true;
}

}  // namespace

// A later sweep may have measured a winner's configuration again, so the status and time come from
// that configuration's own record.
std::vector<WinnerRecord> detail::sound_winners(Client& client, const DeviceInfo& device,
                                                const TunedQuery& query,
                                                const IsWanted& is_wanted) {
  std::vector<WinnerRecord> found;
  bool unranked = false;
  for (WinnerRecord& winner : winners_for(client, device, query, is_wanted)) {
    if (query.kernel.empty() && !winner.overall) {
      unranked = true;
      continue;
    }
    const std::vector<Measurement> latest = client.measurements({{winner.result_key}});
    if (latest.empty() || latest[0].status != "ok" || is_disproved(client, winner)) continue;
    winner.time_us = latest[0].time_us;
    found.push_back(std::move(winner));
  }
  if (found.empty() && unranked) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("no kernel of {} is best for {}; name the one that you want", query.job,
                            query.problem));
  }
  std::ranges::stable_sort(found, {}, &WinnerRecord::time_us);
  return found;
}

const std::string& Tuned::param(const std::string& name) const {
  for (const NamedValue& one : params) {
    if (one.name == name) return one.value;
  }
  throw Error(ErrorCode::invalid_argument, fmt::format("{} has no parameter '{}'", kernel, name));
}

std::optional<Tuned> Client::best(const DeviceInfo& device, const TunedQuery& query) {
  if (query.job.empty())
    throw Error(ErrorCode::invalid_argument, "name the sweep to take the best from");
  const std::vector<WinnerRecord> found =
      detail::sound_winners(*this, device, query, [&](const std::string& problem) {
        return dimensions_of(problem) == dimensions_of(query.problem);
      });
  require_one_project(found, query);
  for (const WinnerRecord& winner : found) {
    Tuned tuned{winner.subject.kernel, winner.params, winner.time_us, winner.checked};
    const Target target{device.backend, winner.arch};
    if (compile_again(*this, target, winner.setup, tuned.setup) &&
        compile_again(*this, target, winner.launch, tuned.steps))
      return tuned;
  }
  if (found.empty()) return std::nullopt;
  throw Error(
      ErrorCode::invalid_argument,
      fmt::format(
          "the source or the compiler has changed since {} was tuned for {}; run the sweep again",
          query.job, query.problem));
}

}  // namespace kjit
