#pragma once

#include "daemon/device/resources.hpp"
#include "daemon/measure/context.hpp"
#include "protocol/messages.hpp"

namespace kjit::measure {

// Times the arms against each other, and then runs any rechecks. docs/concepts/method.md says how
// and why. An error says which arm failed.
protocol::TimeReport time(Context& context, device::Resources& resources,
                          const protocol::Time& request);

}  // namespace kjit::measure
