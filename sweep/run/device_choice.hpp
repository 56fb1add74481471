#pragma once

#include <cstdint>

#include "kjit/sweep.hpp"

namespace kjit::sweep {

// Opens the device that a sweep runs on, and tells the observer if that had to be the host.
Device open_device(Client& client, const SweepOptions& options, const RunOptions& run);

// As much of a device as a plan depends on, without opening it. With --arch there need be none.
DeviceInfo intended_device(Client& client, const SweepOptions& options, std::uint32_t index);

// An open device as the sweep's results name it: --arch replaces its architecture.
DeviceInfo as_targeted(DeviceInfo device, const SweepOptions& options);

}  // namespace kjit::sweep
