#pragma once

#include <memory>
#include <vector>

#include "runtime/driver.hpp"

namespace kjit::runtime::cuda {

// Throws `unavailable` where there is no NVIDIA driver or GPU.
std::vector<DeviceInfo> list_devices();

std::unique_ptr<Driver> make_driver(const DeviceInfo& device);

}  // namespace kjit::runtime::cuda
