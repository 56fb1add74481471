#pragma once

#include <cstdint>

#include "daemon/device/resources.hpp"
#include "daemon/measure/context.hpp"
#include "protocol/messages.hpp"

namespace kjit::measure {

// The byte that outputs start as. Repeated, it is a NaN in every floating-point type.
std::uint8_t poison_byte(ElementType type);

// Runs an arm on fresh, guarded copies of its buffers, and reports the defects that it finds.
CheckReport check(Context& context, device::Resources& resources, const protocol::Check& request);

}  // namespace kjit::measure
