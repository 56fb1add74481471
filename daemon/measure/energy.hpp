#pragma once

#include <functional>
#include <optional>

namespace kjit::measure {

using ReadJoules = std::function<std::optional<double>()>;

// Keeps the device busy with `take_sample`, which gives microseconds per launch, and returns joules
// per launch: the power while it runs, times that time. Throws `unavailable` if the counter cannot
// be read or does not move.
double sample_joules(const std::function<double()>& take_sample, const ReadJoules& read_joules);

}  // namespace kjit::measure
