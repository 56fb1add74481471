#pragma once

#include <deque>
#include <vector>

#include "daemon/device/arm.hpp"
#include "daemon/headers/common/kjit/builtin_abi.h"
#include "daemon/measure/inspector.hpp"

namespace kjit::measure {

// Launches each `pdl` step behind the worst producer that it could meet: one that triggers at once,
// and writes every buffer outside `early` long afterwards. Until then those buffers hold poison. So
// a read before the wait gets poison. Just before it writes, the producer takes a snapshot of the
// buffers that the step may change, in which a write before the wait shows.
//
// On the host, the producer runs when the first of the step's blocks has reached its wait.
class LateProducer {
 public:
  // Whether a kernel on this device can tell the difference.
  static bool works_on(const device::Device& device);

  LateProducer(Context& context, const device::Arm& arm,
               const std::vector<Inspector::Subject>& subjects);

  // `launch` picks the poison.
  void launch(device::Arm::Packed& packed, std::uint32_t launch,
              runtime::Perturbation perturbation);

  // What the last launch wrote before it waited.
  std::vector<Finding> early_writes() const;

 private:
  struct Withheld {
    const Inspector::Subject* subject;
    device::Address saved;
    device::Address snapshot;  // 0 for an input
  };
  struct Step {
    std::vector<Withheld> buffers{};
    std::vector<builtin::Copy> copies{};  // what the producer does, in order
    device::Region copies_on_device{};
  };

  std::uint8_t filling_of(const Withheld& buffer) const;
  void withhold(const Step& step) const;
  void launch_on_host(device::Arm::Packed& packed, runtime::Perturbation perturbation) const;

  Context& context_;
  device::Device& device_;
  const device::Arm& arm_;
  std::deque<device::Memory> memory_;
  std::vector<Step> steps_;
  std::uint32_t launch_ = 0;  // the last
};

}  // namespace kjit::measure
