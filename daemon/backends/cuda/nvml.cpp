#include "daemon/backends/cuda/nvml.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace kjit::backends::cuda {

void NvmlApi::fail(int status, std::string_view function) const {
  throw Error(ErrorCode::unavailable, fmt::format("{} failed with status {}", function, status));
}

Monitor::Monitor(const std::string& uuid) {
  try {
    const NvmlApi& api = api_.emplace();
    api.init();
    // CUDA does not say whether a device is a MIG instance, whose UUID NVML spells differently.
    if (api.device_by_uuid.unchecked(uuid.c_str(), &device_) != 0)
      api.device_by_uuid(replace_all(uuid, "GPU-", "MIG-").c_str(), &device_);
  } catch (const Error&) {
    api_.reset();
  }
}

device::Clocks Monitor::clocks() const {
  device::Clocks clocks;
  if (!api_) return clocks;
  unsigned long long reasons = 0;
  api_->clock_mhz.unchecked(device_, NvmlApi::clock_sm, &clocks.core_mhz);
  api_->clock_mhz.unchecked(device_, NvmlApi::clock_memory, &clocks.memory_mhz);
  api_->throttle_reasons.unchecked(device_, &reasons);
  clocks.throttled =
      (reasons & (NvmlApi::power_cap | NvmlApi::hardware_slowdown | NvmlApi::software_thermal |
                  NvmlApi::hardware_thermal | NvmlApi::power_brake)) != 0;
  return clocks;
}

std::optional<double> Monitor::joules() const {
  unsigned long long millijoules = 0;
  if (!api_ || !api_->millijoules || api_->millijoules.unchecked(device_, &millijoules) != 0)
    return std::nullopt;
  return static_cast<double>(millijoules) / 1e3;
}

std::uint32_t Monitor::processes() const {
  unsigned count = 0;  // given no buffer, NVML returns the number of processes
  if (!api_) return 0;
  return api_->processes.unchecked(device_, &count, nullptr) == NvmlApi::error_insufficient_size
             ? count
             : 0;
}

}  // namespace kjit::backends::cuda
