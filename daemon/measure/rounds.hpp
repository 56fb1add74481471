#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "daemon/device/device.hpp"
#include "kjit/measure_types.hpp"

namespace kjit::measure {

using TakeSample = std::function<double(std::size_t arm)>;  // in microseconds a launch
using ReadClocks = std::function<device::Clocks()>;

// Samples each arm once a round, in a new order each time, so that drift and position fall on all
// alike. A round in which throttling pulled the clock down is taken again, a bounded number of
// times. It fills in each Timing's samples, places, median, spread and conditions.
//
// `pilots_us`, if given, has a rough time for each arm, which counts towards giving up on it.
std::vector<Timing> sample_in_rounds(std::size_t arms, const TimeOptions& options,
                                     const TakeSample& take_sample, const ReadClocks& read_clocks,
                                     const std::vector<double>& pilots_us = {});

}  // namespace kjit::measure
