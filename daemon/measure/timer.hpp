#pragma once

#include <span>
#include <vector>

#include "daemon/device/arm.hpp"
#include "daemon/measure/tools.hpp"
#include "kjit/measure_types.hpp"

namespace kjit::measure {

// Times the arms against each other. docs/method.md says how and why. A failure names its arm.
std::vector<Timing> time(Tools& tools, std::span<const device::Arm> arms,
                         const TimeOptions& options);

}  // namespace kjit::measure
