#include "sweep/store/journal.hpp"
#include "sweep/store/degenerate.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/files.hpp"
#include "spec/plan/keys.hpp"
#include "sweep/results/verdict.hpp"
#include "sweep/results/winners.hpp"
#include "sweep/store/winner_row.hpp"

namespace kjit::sweep {

std::string not_stored_warning(const Error& error) {
  return fmt::format("measurements were not stored: {}", error.what());
}

double Journal::timeout_us() const {
  return std::chrono::duration<double, std::micro>(spec_.timeout).count();
}

RecordSubject Journal::subject_of(const spec::Problem& problem, const Result& result) const {
  return {spec_.name, device_.model(), spec::key_of(problem.values), result.kernel,
          spec::key_of(result.params)};
}

void Journal::add_result(const std::string& key, const spec::Problem& problem,
                         const Result& result) {
  pending_.push_back(to_row(ResultRecord{key, subject_of(problem, result), result, timeout_us()}));
}

void Journal::add_verdict(const std::vector<std::string>& result_keys,
                          const ProblemResult& verdict) {
  pending_.push_back(
      to_row(VerdictRecord{verdict_key(result_keys, verdict),
                           {spec_.name, device_.model(), spec::key_of(verdict.values)},
                           verdict}));
}

void Journal::add_wrong(const spec::Problem& problem, const Result& result,
                        const WrongRecord& record) {
  pending_.push_back(to_row(subject_of(problem, result), record));
}

template <class Read>
auto Journal::read_all(Read read) try {
  return read(client_, spec_.name, device_.model());
} catch (const Error& error) {
  warning_ = fmt::format("stored evidence could not be read: {}", error.what());
  return decltype(read(client_, "", ""))();
}

bool Journal::has_wrong_records() {
  if (!wrong_) wrong_ = read_all(read_wrong_records);
  return !wrong_->empty();
}

const WrongRecord* Journal::find_wrong(const std::string& key) {
  return has_wrong_records() && wrong_.value().contains(key) ? &wrong_.value().at(key) : nullptr;
}

const std::map<std::string, op::Evidence>& Journal::all_evidence() {
  if (!evidence_) evidence_ = read_all(read_evidence);
  return *evidence_;
}

op::Evidence& Journal::evidence(const std::string& key) {
  all_evidence();
  return evidence_.value().try_emplace(key, op::Evidence{key}).first->second;
}

void Journal::flush() {
  try {
    if (!pending_.empty() && spec_.is_stored) client_.record(std::exchange(pending_, {}));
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
    if (result.role != Role::candidate || is_doubted(result)) continue;
    const spec::Configuration& configuration = problem.configurations[index];
    op::Winner winner = as_winner(verdict, result);
    winner.code = {result.fingerprint, launch_digest(spec_, configuration), configuration.setup,
                   configuration.launch, result.check_digest};
    winner.degenerate_inputs = degenerate_inputs(configuration);
    winner.origin = {.job = spec_.name,
                     .project = real_path(spec_.folder),
                     .device = device_.model(),
                     .arch = device_.arch,
                     .cache = std::string(to_string(spec_.cache)),
                     .result_key = key_for(configuration)};
    rows.push_back(to_row(winner));
  }
  return rows;
}

}  // namespace kjit::sweep
