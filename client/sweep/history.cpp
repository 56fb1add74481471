#include "client/sweep/history.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "base/text.hpp"

namespace kjit::sweep {
namespace {

constexpr const char* run_status = "kjit:run";

std::string summary_of(const SweepResult& sweep) {
  if (sweep.is_void()) return "void: a control failed";
  if (const ProblemResult& only = sweep.problems.at(0); sweep.problems.size() == 1 && only.best) {
    const Result& best = only.results[*only.best];
    return fmt::format("{}: {} at {:.4g} us",
                       trim(concat(title_of(sweep, only), " (", only.results.size(), " tried)")),
                       trim(concat(best.kernel, " ", describe(best.params))),
                       best.timing.value().median_us);
  }
  std::size_t tried = 0;
  std::size_t failed = 0;
  for (const ProblemResult& problem : sweep.problems) {
    tried += problem.results.size();
    failed += static_cast<std::size_t>(!problem.error.empty());
  }
  return concat(sweep.problems.size(), sweep.problems.size() == 1 ? " problem (" : " problems (",
                tried, " tried)", failed > 0 ? concat(", ", failed, " with no verdict") : "");
}

}  // namespace

std::vector<Measurement> rows_for_run(const SweepResult& sweep) {
  std::random_device random;
  const std::string id = fmt::format("{:08x}{:04x}", random(), random() % 0x10000);
  return {{"run " + id, sweep.name, sweep.device.name, "", "", id, run_status, 1e6 * sweep.seconds,
           summary_of(sweep)},
          {"results " + id, sweep.name, sweep.device.name, "", "", id, "kjit:results", 0,
           to_compact_json(sweep)}};
}

void store_run(Client& client, SweepResult& sweep) try {
  if (sweep.compile_only) return;
  for (const ProblemResult& problem : sweep.problems) {
    if (!problem.winners.empty()) client.record(problem.winners);
  }
  client.record(rows_for_run(sweep));
} catch (const Error& error) {
  sweep.warnings.push_back(concat("the run was not stored: ", error.what()));
}

std::vector<StoredRun> list_runs(Client& client, const std::string& job) {
  std::vector<StoredRun> runs;
  for (const Measurement& row : client.measurements({.job = job, .status = run_status}))
    runs.push_back({row.params, row.recorded, row.job, row.device, row.details});
  std::reverse(runs.begin(), runs.end());
  return runs;
}

SweepResult load_run(Client& client, const std::string& id) {
  const std::vector<Measurement> rows = client.measurements({{"results " + id}});
  if (rows.empty()) reject(concat("there is no run '", id, "'; kjit history lists them"));
  return sweep_from_json(rows[0].details);
}

}  // namespace kjit::sweep
