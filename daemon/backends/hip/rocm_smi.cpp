#include "daemon/backends/hip/rocm_smi.hpp"

#include <fmt/core.h>

#include <cstring>
#include <limits>

#include "runtime/hip/runtime_api.hpp"

namespace kjit::backends::hip {
namespace {

// Linux's SMU_THROTTLER_TEMP_HOTSPOT_BIT, which RDNA 3 and 4 set even when they are cool and idle.
constexpr std::uint64_t hotspot_reason = std::uint64_t{1} << 36;

template <class Number>
std::optional<Number> reported(Number value) {
  return value == std::numeric_limits<Number>::max() ? std::nullopt : std::optional(value);
}

// The other bits hold a function or a partition, and a GPU's partitions share its clocks.
std::array<int, 3> pci_address_of(std::uint64_t id) {
  return {static_cast<int>(id >> 32), static_cast<int>(id >> 8 & 0xff),
          static_cast<int>(id >> 3 & 0x1f)};
}

bool has_throttle_reason(const SmiApi::Metrics& metrics) {
  if (reported(metrics.throttle_reasons)) return (metrics.throttle_reasons & ~hotspot_reason) != 0;
  return reported(metrics.model_throttle_reasons).value_or(0) != 0;
}

}  // namespace

void SmiApi::fail(int status, std::string_view function) const {
  throw Error(ErrorCode::unavailable, fmt::format("{} failed with status {}", function, status));
}

SmiMonitor::SmiMonitor(const std::array<int, 3>& pci_address) {
  try {
    const SmiApi& smi = api_.emplace(runtime::hip::find_rocm_library("librocm_smi64.so"));
    smi.init(SmiApi::lock_threads_only);
    const std::uint32_t count = smi.device_count.get();
    for (std::uint32_t i = 0; i < count && !device_; ++i) {
      std::uint64_t id = 0;
      if (smi.pci_id.unchecked(i, &id) == 0 && pci_address_of(id) == pci_address) device_ = i;
    }
  } catch (const Error&) {
    api_.reset();
  }
}

device::Clocks SmiMonitor::clocks() {
  if (!api_ || !device_) return {};
  SmiApi::Metrics metrics;
  std::memset(&metrics, 0xff, sizeof metrics);  // an older library writes only the first fields
  if (api_->metrics.unchecked(*device_, &metrics) != 0) return {};

  std::uint64_t cycles = 0;
  for (const std::uint64_t total : metrics.throttled_cycles) cycles += reported(total).value_or(0);
  const bool has_counted = cycles > throttled_cycles_.value_or(cycles);
  throttled_cycles_ = cycles;
  return {.core_mhz = reported(metrics.core_mhz).value_or(0),
          .memory_mhz = reported(metrics.memory_mhz).value_or(0),
          .throttled = has_counted || has_throttle_reason(metrics)};
}

}  // namespace kjit::backends::hip
