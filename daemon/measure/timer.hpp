#pragma once

#include <span>
#include <vector>

#include "daemon/device/arm.hpp"
#include "daemon/measure/context.hpp"
#include "kjit/measure_types.hpp"

namespace kjit::measure {

// Times the arms against each other. docs/method.md says how and why. An error says which arm
// failed.
std::vector<Timing> time(Context& context, std::span<const device::Arm> arms,
                         const TimeOptions& options);

}  // namespace kjit::measure
