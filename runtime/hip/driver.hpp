#pragma once

#include <memory>
#include <vector>

#include "runtime/driver.hpp"

namespace kjit::runtime::hip {

// Throws `unavailable` where there is no ROCm, or no AMD driver or GPU.
std::vector<DeviceInfo> list_devices();

std::unique_ptr<Driver> make_driver(const DeviceInfo& device);

}  // namespace kjit::runtime::hip
