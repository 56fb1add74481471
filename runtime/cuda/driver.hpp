#pragma once

#include <memory>
#include <vector>

#include "runtime/context.hpp"

namespace kjit::runtime::cuda {

// Throws `unavailable` where there is no NVIDIA driver or GPU.
std::vector<DeviceInfo> list_devices();

std::unique_ptr<Driver> make_driver(const DeviceInfo& device);

// As the functions of the same names in context.hpp.
std::uint64_t current_context_id();
std::unique_ptr<Context> use_current_context();
Owned use_device(int index);

}  // namespace kjit::runtime::cuda
