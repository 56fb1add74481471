#pragma once

#include <string>

#include "kjit/sweep/history.hpp"
#include "kjit/sweep/results.hpp"
#include "sweep/store/record_subject.hpp"

// The kinds of record that a sweep stores. All are rows of one table, a Measurement each, and the
// row's status tells them apart. The other two kinds are a winner, in winner_row.hpp,
// and the public StoredRun. docs/reference/storage.md has the format.
namespace kjit::sweep {

// One configuration that reached the device. The row's status is the result's own.
struct ResultRecord {
  std::string key{};
  RecordSubject subject{};
  Result result{};
  double timeout_us = 0;  // the limit that it passed, if it timed out

  static ResultRecord from_row(const Measurement& row);
};

// A finished problem, so that --resume need not run its final again.
struct VerdictRecord {
  static constexpr const char* status = "verdict";

  std::string key{};
  RecordSubject subject{};
  ProblemResult verdict{};

  static VerdictRecord from_row(const Measurement& row);
};

// All the results of a run that `kjit history` lists.
struct RunResultsRecord {
  static constexpr const char* status = "kjit:results";
  static std::string key_for(const std::string& run_id) { return "results " + run_id; }

  std::string run_id{};
  SweepResult results{};

  static RunResultsRecord from_row(const Measurement& row);
};

// The value whose text() is this.
Value value_from_text(const std::string& text);
// The settings in a row's `problem` or `params` column.
Settings parse_settings(const std::string& column);

inline constexpr const char* stored_run_status = "kjit:run";
StoredRun stored_run_from_row(const Measurement& row);

Measurement to_row(const ResultRecord& record);
Measurement to_row(const VerdictRecord& record);
Measurement to_row(const RunResultsRecord& record);
Measurement to_row(const StoredRun& run);

}  // namespace kjit::sweep
