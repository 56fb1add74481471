#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kjit/compile_types.hpp"
#include "kjit/measure_types.hpp"

namespace kjit::spec {

enum class Strategy : std::uint8_t { exhaustive, random, guided };

std::string_view to_string(Strategy strategy);

enum class Objective : std::uint8_t { time, energy };

std::string_view to_string(Objective objective);

enum class Role : std::uint8_t {
  candidate,  // may win
  baseline,   // timed for comparison
  control,    // must behave as the file says, or every verdict is void
};

std::string_view to_string(Role role);

// As a source for SweepOptions::start_from: the measurements that kjitd has stored.
inline constexpr std::string_view stored_history = "history";

// Options that override the sweep file. Each is also an option of `kjit sweep`.
struct SweepOptions {
  std::vector<std::string> overrides{};  // as --set: "N=4096,8192"
  Backend backend = Backend::automatic;
  std::string arch{};  // the device's, if empty
  bool compile_only = false;
  std::optional<std::uint64_t> seed{};
  std::optional<double> timeout_seconds{};
  std::optional<CacheMode> cache{};
  std::optional<Strategy> strategy{};
  std::string budget{};                             // "200", "90s" or "10m"
  bool sanitize = false;                            // run the finalists under compute-sanitizer
  CompilerKind compiler = CompilerKind::automatic;  // if set, replaces the file's choices
  std::vector<std::string> kernels{};               // if not empty, only these and the controls run
  Objective objective = Objective::time;            // what ranks the finalists
  // What a guided search starts from: results files, T4 files, and `stored_history`.
  std::vector<std::string> start_from{};
};

// A dimension that is tuned for every value from `from` to `to`.
struct Range {
  std::string dimension;
  std::int64_t from;
  std::int64_t to;
};

// All that another machine needs to run a shard of the same sweep.
struct Job {
  std::string file{};
  SweepOptions options{};
};

// One of `count` equal pieces of some work, counted from 0.
struct Shard {
  std::size_t index = 0;
  std::size_t count = 1;
};

// Reads "2/8". Throws if the text is not a valid shard.
Shard parse_shard(const std::string& text);

}  // namespace kjit::spec
