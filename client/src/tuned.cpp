#include "kjit/tuned.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "client/src/winner_record.hpp"
#include "kjit/client.hpp"

namespace kjit {
namespace {

using detail::WinnerRecord;

std::vector<std::string> dimensions_of(const std::string& problem) {
  std::vector<std::string> dimensions = split(replace_all(problem, ",", " "), ' ');
  std::sort(dimensions.begin(), dimensions.end());
  return dimensions;
}

// The winners that are still sound, fastest first. A later sweep may have measured a winner's
// configuration again, so the status and time come from that configuration's own record.
std::vector<WinnerRecord> stored_winners(Client& client, const DeviceInfo& device,
                                         const TunedQuery& query) {
  std::vector<WinnerRecord> found;
  bool unranked = false;
  for (const Measurement& row :
       client.measurements({{}, query.job, device.name, "", query.kernel, WinnerRecord::status})) {
    if (dimensions_of(row.problem) != dimensions_of(query.problem)) continue;
    WinnerRecord winner = WinnerRecord::from_row(row);
    if (winner.cache != to_string(query.cache)) continue;
    if (query.kernel.empty() && !winner.overall) {
      unranked = true;
      continue;
    }
    const std::vector<Measurement> latest = client.measurements({{winner.result_key}});
    if (latest.empty() || latest[0].status != "ok") continue;
    winner.time_us = latest[0].time_us;
    found.push_back(std::move(winner));
  }
  if (found.empty() && unranked) {
    throw Error(ErrorCode::invalid_argument, concat("no kernel of ", query.job, " is best for ",
                                                    query.problem, "; name the one that you want"));
  }
  std::ranges::stable_sort(found, {}, &WinnerRecord::time_us);
  return found;
}

// Returns false if a source is missing, or no longer gives the binary that was measured.
bool compile_again(Client& client, const Target& target, const LaunchPlan& plan,
                   std::vector<Tuned::Step>& steps) {
  for (const LaunchPlan::Step& step : plan.steps) {
    const Code& code = plan.code_of(step);
    if (!code.library.empty()) {
      steps.push_back({Kernel::library(code.library, code.variant.entry), step.geometry});
      continue;
    }
    if (!is_file(code.source)) return false;
    const Kernel kernel =
        client.compile_all(Source::file(code.source), {code.variant}, target,
                           {.include_dirs = code.include_dirs, .flags = code.flags})[0];
    if (kernel.outcome().fingerprint != code.fingerprint) return false;
    steps.push_back({kernel, step.geometry});
  }
  return true;
}

}  // namespace

const std::string& Tuned::param(const std::string& name) const {
  for (const NamedValue& one : params) {
    if (one.name == name) return one.value;
  }
  throw Error(ErrorCode::invalid_argument, concat(kernel, " has no parameter '", name, "'"));
}

std::optional<Tuned> Client::best(const DeviceInfo& device, const TunedQuery& query) {
  if (query.job.empty())
    throw Error(ErrorCode::invalid_argument, "name the sweep to take the best from");
  const std::vector<WinnerRecord> found = stored_winners(*this, device, query);
  for (const WinnerRecord& winner : found) {
    Tuned tuned{winner.subject.kernel, winner.params, winner.time_us, winner.checked};
    const Target target{device.backend, winner.arch};
    if (compile_again(*this, target, winner.setup, tuned.setup) &&
        compile_again(*this, target, winner.launch, tuned.steps))
      return tuned;
  }
  if (found.empty()) return std::nullopt;
  throw Error(ErrorCode::invalid_argument,
              concat("the source or the compiler has changed since ", query.job, " was tuned for ",
                     query.problem, "; run the sweep again"));
}

}  // namespace kjit
