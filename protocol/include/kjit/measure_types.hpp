#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kjit {

// An element passes where |actual - expected| <= atol + rtol * |expected|.
struct Tolerance {
  double rtol = 0;
  double atol = 0;
  bool exact = false;  // the bits must match
};

inline Tolerance exact() { return {0, 0, true}; }

enum class Defect : std::uint8_t {
  differs,        // an output is not what the reference gave
  unwritten,      // part of an output was never written
  out_of_bounds,  // a write landed before or after a buffer
  input_changed,
};

struct Finding {
  Defect defect = Defect::differs;
  std::string buffer{};
  std::uint64_t count = 0;       // of elements; of bytes for `out_of_bounds`
  std::int64_t first_index = 0;  // likewise, and negative before the buffer's start
  double max_error = 0;          // absolute
  std::string message{};
};

struct CheckReport {
  std::vector<Finding> findings{};
  std::uint32_t compared = 0;  // outputs held against a reference
  double max_error = 0;        // over all of them, within the tolerance or not

  bool ok() const { return findings.empty(); }
  std::string message() const;
};

struct CheckOptions {
  // Scratch buffers keep their state from one launch to the next; all else starts afresh.
  std::uint32_t launches = 1;
};

enum class CacheMode : std::uint8_t {
  rotate,  // each launch gets copies of its buffers that have left the cache
  warm,    // every launch gets the same buffers
  flush,   // one launch a sample, after the cache is emptied
};

std::string_view to_string(CacheMode mode);

struct TimeOptions {
  CacheMode cache = CacheMode::rotate;
  std::uint32_t rounds = 32;  // each round takes one sample of every arm
  // A sample repeats its launch until it lasts this long.
  std::chrono::microseconds sample_time{500};
  std::chrono::milliseconds warm_up{10};
  // Slow arms stop here, though not before `min_rounds`.
  std::chrono::milliseconds budget{2000};
  std::uint32_t min_rounds = 8;
  std::uint64_t seed = 0;  // of the shuffle
  // If set, an arm that is twice seen to take longer, and never less, sits out the other rounds.
  double give_up_us = 0;
};

// The state of the device during a timing request, as far as its driver tells.
struct Conditions {
  std::uint32_t min_clock_mhz = 0;
  std::uint32_t max_clock_mhz = 0;
  std::uint32_t memory_clock_mhz = 0;
  std::uint32_t retaken_rounds = 0;
  std::uint32_t throttled_rounds = 0;  // among those that were kept
  std::uint32_t other_processes = 0;   // on the device, and not kjit's
};

// Times are for one launch of an arm, all its steps together.
struct Timing {
  std::string label{};
  std::vector<double> samples_us{};     // by round
  std::vector<std::uint32_t> places{};  // where in each round it ran
  double median_us = 0;
  double spread = 0;       // (90th percentile - 10th) / median
  double gb_per_s = 0;     // 0 where the launch states no bytes
  double tflop_per_s = 0;  // 0 where it states no operations
  std::uint32_t launches_per_sample = 0;
  std::uint32_t copies = 0;
  std::string cache_note{};  // set where rotation could not be done as it should
  std::uint64_t blocks = 0;  // of its largest step
  double occupancy = 0;      // of that step: the share of a multiprocessor's threads it can use
  bool cpu_time = false;     // from the host back end, and no guide to a GPU's
  Conditions conditions{};
};

// In GB/s. The host's side is pinned memory.
struct CopyRates {
  double to_device = 0;
  double to_host = 0;
  double on_device = 0;  // counting the bytes read and the bytes written, as a kernel's rate does
};

// A result kept in the user's database.
struct Measurement {
  std::string key{};  // all that decided the result; stored as its fingerprint
  std::string job{};
  std::string device{};
  std::string problem{};
  std::string kernel{};
  std::string params{};
  std::string status{};
  double time_us = 0;
  std::string details{};            // the recorder's own, such as JSON
  std::chrono::seconds recorded{};  // since the Unix epoch; set by the daemon
};

// Empty fields match everything.
struct MeasurementQuery {
  std::vector<std::string> keys{};  // matches come back under these keys, not their fingerprints
  std::string job{};
  std::string device{};
  std::string problem{};
  std::string kernel{};
  std::string status{};  // kjit's own records, as "kjit:best", match only when they are named
};

}  // namespace kjit
