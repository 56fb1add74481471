#pragma once

#include <cstdint>

#include "daemon/device/device.hpp"
#include "runtime/vendor_api.hpp"

namespace kjit::backends::hip {

// Keeps a stream from starting some work until the CPU has submitted all of it. ROCm submits a
// graph's nodes one at a time, so without this a GPU that runs short kernels waits for the CPU.
class StartGate {
 public:
  explicit StartGate(void* stream);

  // Calls `submit` with the gate closed, and then opens it.
  void hold(const device::Work& submit);

 private:
  void* stream_;
  runtime::Owned opened_;  // in host memory that the GPU polls: the last ticket that may pass
  std::uint32_t ticket_ = 0;
};

}  // namespace kjit::backends::hip
