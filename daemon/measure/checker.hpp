#pragma once

#include <cstdint>

#include "daemon/device/resources.hpp"
#include "daemon/measure/tools.hpp"
#include "protocol/messages.hpp"

namespace kjit::measure {

// The byte that outputs start as. Repeated, it is a NaN in every floating-point type.
std::uint8_t poison_byte(ElementType type);

// Runs an arm on fresh, guarded copies of its buffers, and reports all that it did wrong.
CheckReport check(Tools& tools, device::Resources& resources, const protocol::Check& request);

}  // namespace kjit::measure
