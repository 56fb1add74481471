#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/sweep/job.hpp"
#include "client/sweep/share.hpp"
#include "client/sweep/spec.hpp"
#include "client/sweep/statistics.hpp"
#include "kjit/device_types.hpp"
#include "kjit/measure_types.hpp"

// docs/results.md describes these as JSON.
namespace kjit::sweep {

enum class Status : std::uint8_t {
  ok,
  compiled,
  compile_error,
  launch_error,
  fault,
  timeout,
  wrong,
  pruned,
  skipped
};

std::string_view to_string(Status status);

struct Resources {
  std::uint32_t registers = 0;
  std::uint32_t stack_bytes = 0;
  std::uint32_t spill_bytes = 0;
  std::uint32_t shared_bytes = 0;
};

struct Result {
  std::string kernel{};
  Role role = Role::candidate;
  Settings params{};
  Settings columns{};
  Status status = Status::skipped;
  std::string message{};
  std::string fingerprint{};  // of its first step
  std::optional<Resources> resources{};
  bool checked = false;  // against a reference
  double max_error = 0;
  std::vector<Finding> findings{};
  std::optional<Timing> timing{};      // the last that was taken
  std::optional<Estimate> interval{};  // of the time; only finalists have one
  std::optional<Estimate> ratio_to_best{};
  bool tied_with_best = false;
  bool resumed = false;
  double oracle_us = 0;      // what its reference takes on the CPU, where that was asked for
  double share_of_peak = 0;  // of the measured bandwidth
  std::vector<std::string> flags{};                       // caveats, in words
  std::optional<std::vector<std::string>> constraints{};  // on the dimensions; of finalists
  std::size_t place = 0;                                  // in a split problem; see Share

  bool is_finalist() const { return interval.has_value(); }
};

// One kernel's best against another's.
struct Comparison {
  std::string kernel{};
  std::string against{};
  Estimate ratio{};  // of times
  bool tied = false;
};

struct ProblemResult {
  std::string name{};
  Settings values{};
  std::vector<Result> results{};
  // These index `results`.
  std::optional<std::size_t> best{};
  std::map<std::string, std::size_t> best_by_kernel{};
  std::vector<Comparison> comparisons{};
  std::optional<Estimate> noise{};  // the winner's time over its own
  Conditions conditions{};
  double space_size = 0;  // the configurations that a search chose from; 0 where all were planned
  std::string error{};    // why it has no verdict
  std::string control_failure{};  // which voids every verdict
  std::size_t place = 0;          // among the sweep's problems
  std::size_t parts = 1;          // where more, this is one shard's part of it
  bool unconfirmed = false;  // its parts' finalists have not been timed together, so it has no best
  std::vector<Measurement> winners{};  // for Client::best, once the whole sweep's verdicts stand

  void withdraw_verdict();
};

// For each kernel, a digest of its code; see witnesses.hpp.
using Witnesses = std::map<std::string, std::string>;

// What `kjit merge` needs to know of a shard's results.
struct ShardOrigin {
  Shard shard{};
  Job job{};
  std::string identity{};  // of the job
};

struct SweepResult {
  std::string name{};
  DeviceInfo device{};  // only the back end and architecture, where nothing was run
  std::string compiler{};
  bool compile_only = false;
  std::uint64_t seed = 0;
  CacheMode cache = CacheMode::rotate;
  Strategy strategy = Strategy::exhaustive;
  bool replay = false;  // its times were read from a file
  std::size_t compiled = 0;
  std::size_t cache_hits = 0;
  double measured_gb_per_s = 0;
  double seconds = 0;
  std::vector<ProblemResult> problems{};
  std::vector<std::string> warnings{};
  std::optional<ShardOrigin> origin{};
  Witnesses witnesses{};  // of a share of a sweep

  bool is_void() const;
  bool succeeded() const;
};

// "gate_up M=8 N=17408"
std::string title_of(const SweepResult& sweep, const ProblemResult& problem);

// The indices of the results that have a time, fastest first.
std::vector<std::size_t> timed_by_speed(const ProblemResult& problem);

std::string to_json(const SweepResult& sweep);

// On one line, and with samples for the finalists alone.
std::string to_compact_json(SweepResult sweep);

// Throws, naming the file, where it does not hold results of a format that this release knows.
SweepResult read_results(const std::string& path);

// It also throws where they are a shard, or are unconfirmed.
SweepResult read_whole_results(const std::string& path);

// As they are stored for --resume. The readers throw on what they cannot use.
std::string to_json(const Result& result);
std::string to_json(const ProblemResult& problem);
Result result_from_json(const std::string& text);
ProblemResult problem_from_json(const std::string& text);
SweepResult sweep_from_json(const std::string& text);

}  // namespace kjit::sweep
