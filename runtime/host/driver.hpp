#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "runtime/driver.hpp"

namespace kjit::runtime::host {

// For one block, static and dynamic together.
inline constexpr std::uint32_t max_shared_bytes = 256 << 10;

// The default architecture for `host`: the newest of kjit's targets that this CPU supports.
std::string native_arch();

// Runs kernels on as many CPU threads as the device has multiprocessors. A launch returns when the
// kernel has finished. Each calling thread has CPU threads of its own.
std::unique_ptr<Driver> make_driver(const DeviceInfo& device);

}  // namespace kjit::runtime::host
