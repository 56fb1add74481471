#pragma once

#include <memory>
#include <vector>

#include "runtime/context.hpp"

namespace kjit::runtime::hip {

// Throws `unavailable` where there is no ROCm, or no AMD driver or GPU.
std::vector<DeviceInfo> list_devices();

std::unique_ptr<Driver> make_driver(const DeviceInfo& device);

// The rate of the counter that a kernel reads with wall_clock64(). Throws if HIP does not know it.
int wall_clock_khz(const DeviceInfo& device);

// As the functions of the same names in context.hpp.
std::uint64_t current_context_id();
std::unique_ptr<Context> use_current_context();
Owned use_device(int index);

}  // namespace kjit::runtime::hip
