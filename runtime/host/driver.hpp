#pragma once

#include <cstdint>
#include <memory>

#include "runtime/driver.hpp"

namespace kjit::runtime::host {

// For one block, static and dynamic together.
inline constexpr std::uint32_t max_shared_bytes = 256 << 10;

// Runs kernels on as many CPU threads as the device has multiprocessors. A launch returns when the
// kernel has finished, and must come from the thread that made the driver.
std::unique_ptr<Driver> make_driver(const DeviceInfo& device);

}  // namespace kjit::runtime::host
