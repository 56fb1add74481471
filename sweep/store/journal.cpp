#include "sweep/store/journal.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/files.hpp"
#include "spec/plan/keys.hpp"

namespace kjit::sweep {

std::string not_stored_warning(const Error& error) {
  return fmt::format("measurements were not stored: {}", error.what());
}

double Journal::timeout_us() const {
  return std::chrono::duration<double, std::micro>(spec_.timeout).count();
}

RecordSubject Journal::subject_of(const spec::Problem& problem, const Result& result) const {
  return {spec_.name, device_.name, spec::key_of(problem.values), result.kernel,
          spec::key_of(result.params)};
}

void Journal::add_result(const std::string& key, const spec::Problem& problem,
                         const Result& result) {
  pending_.push_back(to_row(ResultRecord{key, subject_of(problem, result), result, timeout_us()}));
}

void Journal::add_verdict(const std::vector<std::string>& result_keys,
                          const ProblemResult& verdict) {
  pending_.push_back(to_row(VerdictRecord{verdict_key(result_keys, verdict),
                                          {spec_.name, device_.name, spec::key_of(verdict.values)},
                                          verdict}));
}

void Journal::flush() {
  try {
    if (!pending_.empty()) client_.record(std::exchange(pending_, {}));
  } catch (const Error& error) {
    warning_ = not_stored_warning(error);
  }
}

template <class Record>
std::optional<Record> Journal::find(const std::string& key, const char* what) try {
  const std::vector<Measurement> rows = client_.measurements({{key}});
  return rows.empty() ? std::nullopt : std::optional(Record::from_row(rows[0]));
} catch (const Error& error) {
  warning_ = fmt::format("a stored {} could not be read: {}", what, error.what());
  return std::nullopt;
}

std::optional<Result> Journal::find_result(const std::string& key) {
  std::optional<ResultRecord> record = find<ResultRecord>(key, "measurement");
  if (!record || (record->result.status == Status::timeout && record->timeout_us < timeout_us()))
    return std::nullopt;
  return std::move(record->result);
}

std::optional<ProblemResult> Journal::find_verdict(const std::vector<std::string>& result_keys,
                                                   const ProblemResult& screened) {
  std::optional<VerdictRecord> record =
      find<VerdictRecord>(verdict_key(result_keys, screened), "verdict");
  return record ? std::optional(std::move(record->verdict)) : std::nullopt;
}

std::vector<Measurement> Journal::winner_rows(const spec::Problem& problem,
                                              const ProblemResult& verdict) {
  std::vector<Measurement> rows;
  for (const auto& [kernel, index] : verdict.best_by_kernel) {
    const Result& result = verdict.results[index];
    if (result.role != Role::candidate) continue;
    const spec::Configuration& configuration = problem.configurations[index];
    WinnerRecord winner{.subject = subject_of(problem, result),
                        .time_us = result.timing.value().median_us,
                        .result_key = key_for(configuration),
                        .arch = device_.arch,
                        .cache = std::string(to_string(spec_.cache)),
                        .overall = index == verdict.best,
                        .checked = result.checked,
                        .setup = configuration.setup,
                        .launch = configuration.launch,
                        .project = real_path(spec_.folder),
                        .launch_digest = launch_digest(spec_, configuration)};
    for (const auto& [name, value] : result.params) winner.params.push_back({name, value.text()});
    rows.push_back(to_row(winner));
  }
  return rows;
}

}  // namespace kjit::sweep
