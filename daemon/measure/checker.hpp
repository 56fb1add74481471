#pragma once

#include "daemon/device/resources.hpp"
#include "daemon/measure/context.hpp"
#include "protocol/messages.hpp"

namespace kjit::measure {

// Runs an arm on fresh, guarded copies of its buffers, and reports the defects that it finds.
CheckReport check(Context& context, device::Resources& resources, const protocol::Check& request);

}  // namespace kjit::measure
