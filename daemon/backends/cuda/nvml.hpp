#pragma once

#include <optional>

#include "daemon/device/device.hpp"
#include "runtime/vendor_api.hpp"

namespace kjit::backends::cuda {

// Only functions that read: kjit never changes a GPU's settings.
class NvmlApi final : public runtime::VendorApi {
 public:
  explicit NvmlApi(const std::string& library = "libnvidia-ml.so.1") : VendorApi(library) {}

  enum Constant : int {
    clock_sm = 1,
    clock_memory = 2,
    error_insufficient_size = 7,
    // Reasons for a lower clock, other than idling and the administrator's choice.
    power_cap = 0x04,
    hardware_slowdown = 0x08,
    software_thermal = 0x20,
    hardware_thermal = 0x40,
    power_brake = 0x80,
  };

  Call<int()> init{this, "nvmlInit_v2"};
  Call<int(const char*, void**)> device_by_uuid{this, "nvmlDeviceGetHandleByUUID"};
  Call<int(void*, int, unsigned*)> clock_mhz{this, "nvmlDeviceGetClockInfo"};
  Call<int(void*, unsigned long long*)> throttle_reasons{
      this, "nvmlDeviceGetCurrentClocksThrottleReasons"};
  Call<int(void*, unsigned long long*)> millijoules{this, "nvmlDeviceGetTotalEnergyConsumption",
                                                    Need::optional};
  Call<int(void*, unsigned*, void*)> processes{this, "nvmlDeviceGetComputeRunningProcesses_v3"};

 private:
  void fail(int status, std::string_view function) const override;
};

// Reads one GPU's state through NVML. Values are zero if NVML is missing or a query fails.
class Monitor {
 public:
  explicit Monitor(const std::string& uuid);

  device::Clocks clocks() const;
  std::optional<double> joules() const;
  std::uint32_t processes() const;

 private:
  std::optional<NvmlApi> api_;
  void* device_ = nullptr;
};

}  // namespace kjit::backends::cuda
