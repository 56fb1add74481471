#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/device/device.hpp"
#include "runtime/vendor_api.hpp"

namespace kjit::backends::hip {

// ROCm's System Management Interface. Only functions that read: kjit never changes a GPU's
// settings.
class SmiApi final : public runtime::VendorApi {
 public:
  explicit SmiApi(const std::string& library) : VendorApi(library) {}

  // By default all processes share a mutex, which a worker that is killed could leave locked.
  static constexpr std::uint64_t lock_threads_only = std::uint64_t{1} << 58;

  // rsmi_gpu_metrics_t, which grows at its end from release to release. A value that the GPU does
  // not report has all its bits set.
  struct Metrics {
    std::array<std::uint16_t, 27> temperatures_and_averages;
    std::uint16_t core_mhz;
    std::uint16_t soc_mhz;
    std::uint16_t memory_mhz;
    std::array<std::uint16_t, 4> video_mhz;
    std::uint32_t model_throttle_reasons;  // whose bits differ from model to model
    std::array<std::uint64_t, 5> activity_and_voltages;
    std::uint64_t throttle_reasons;
    std::array<std::uint64_t, 39> links_and_engines;
    std::array<std::uint64_t, 5> throttled_cycles;  // running totals, for power and for heat
    std::array<char, 32768> unread;
  };

  Call<int(std::uint64_t)> init{this, "rsmi_init"};
  Call<int(std::uint32_t*)> device_count{this, "rsmi_num_monitor_devices"};
  Call<int(std::uint32_t, std::uint64_t*)> pci_id{this, "rsmi_dev_pci_id_get"};
  Call<int(std::uint32_t, Metrics*)> metrics{this, "rsmi_dev_gpu_metrics_info_get"};

 private:
  void fail(int status, std::string_view function) const override;
};

// Reads one GPU's state through ROCm SMI. Values are zero if that is missing or a query fails.
class SmiMonitor {
 public:
  // The GPU's PCI domain, bus and device. SMI's indices are not HIP's.
  explicit SmiMonitor(const std::array<int, 3>& pci_address);

  // An MI300 only counts its throttling, so there `throttled` covers the time since the last call.
  device::Clocks clocks();

 private:
  std::optional<SmiApi> api_;
  std::optional<std::uint32_t> device_;
  std::optional<std::uint64_t> throttled_cycles_;
};

}  // namespace kjit::backends::hip
