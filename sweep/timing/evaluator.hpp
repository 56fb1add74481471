#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "kjit/sweep/results.hpp"

namespace kjit::sweep {

// Every check has at least this many launches, so that the guards go through all their values.
inline constexpr std::uint32_t min_check_launches = 4;

// Some of a problem's configurations, by their places in its results.
using Indices = std::vector<std::size_t>;

// Checks and times the configurations of one problem, given by index, and keeps their results up to
// date. Screening and the race use the device only through this.
class Evaluator {
 public:
  virtual ~Evaluator() = default;

  virtual const Result& result(std::size_t index) const = 0;

  // Returns whether the configuration is still sound after this many checked launches.
  virtual bool check(std::size_t index, std::uint32_t launches) = 0;

  // One Timing for each index, all from the same rounds. Where one configuration fails, it is no
  // longer sound and nothing is returned. Throws where the failure cannot be put down to one.
  virtual std::optional<std::vector<Timing>> time(const Indices& indices,
                                                  const TimeOptions& options) = 0;

  // The same, but each configuration must then show that its timed launches did the work. Several
  // may fail.
  virtual std::optional<std::vector<Timing>> time_finalists(const Indices& indices,
                                                            const TimeOptions& options) = 0;
};

}  // namespace kjit::sweep
