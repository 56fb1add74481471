#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <vector>

#include "client/sweep/statistics.hpp"
#include "kjit/measure_types.hpp"

namespace kjit::sweep {

// A configuration that passed its check, and how it did when it was screened.
struct Entrant {
  std::size_t id;
  std::size_t kernel;
  double fastest_us;
  double median_us;
};

// What a race needs of the device. An entrant that fails in either is out of the race.
class Track {
 public:
  virtual ~Track() = default;

  // One Timing for each id, all from the same rounds; or nothing, where one of them failed.
  virtual std::optional<std::vector<Timing>> time(const std::vector<std::size_t>& ids,
                                                  const TimeOptions& options) = 0;

  // Checks it again, over many launches.
  virtual bool recheck(std::size_t id) = 0;

  virtual bool is_sound(std::size_t id) const = 0;
};

using Finals = std::map<std::size_t, Timing>;  // by id, all from the same rounds

// Finds each kernel's fastest entrants: clear losers go early, and those that remain are checked
// again and timed afresh. `reach` is how far behind its kernel's best a screened entrant may still
// contend.
Finals run_race(std::vector<Entrant> entrants, Track& track, double reach);

// The ids of the finalists, by their medians.
std::vector<std::size_t> fastest_first(const Finals& finals);

// How much a kernel seems to differ from itself, which no smaller difference can be told from.
std::optional<Estimate> measure_noise(std::size_t id, Track& track);

// The least difference that counts, given that.
double margin_from(const Estimate& noise);

TimeOptions screening_options();
TimeOptions final_options();

}  // namespace kjit::sweep
