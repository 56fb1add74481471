#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "daemon/device/device.hpp"
#include "kjit/measure_types.hpp"

namespace kjit::measure {

using TakeSample = std::function<double(std::size_t arm)>;  // microseconds per launch
using ReadClocks = std::function<device::Clocks()>;

// Samples each arm once per round, in a new order each time, so that drift and position affect all
// arms equally. A round in which throttling lowered the clock is repeated, up to a limit. Fills in
// each Timing's samples, places, median, spread and conditions.
//
// `pilots_us`, if given, has a rough time for each arm, which counts as one measurement for
// `give_up_us`.
std::vector<Timing> sample_in_rounds(std::size_t arms, const TimeOptions& options,
                                     const TakeSample& take_sample, const ReadClocks& read_clocks,
                                     const std::vector<double>& pilots_us = {});

}  // namespace kjit::measure
