#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/sweep/spec.hpp"

namespace kjit::sweep {

// A sweep file, and all that a command line says about what to measure. It is enough for another
// machine to do a share of the same work.
struct Job {
  std::string file{};
  std::vector<std::string> overrides{};
  std::optional<std::uint64_t> seed{};
  std::optional<double> timeout_seconds{};
  std::optional<CacheMode> cache{};
  std::optional<Strategy> strategy{};
  std::string budget{};
  Backend backend = Backend::automatic;
  std::string arch{};
  bool compile_only = false;
};

SweepSpec load_job(const Job& job);

// Equal for the same job, wherever its files are. It covers the sweep file and the sources that
// it names, but not their headers.
std::string identity_of(const Job& job, const SweepSpec& spec);

// The file's path is made absolute.
std::string to_json(const Job& job);
Job job_from_json(const std::string& text);

}  // namespace kjit::sweep
