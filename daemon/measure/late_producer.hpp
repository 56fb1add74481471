#pragma once

#include <deque>
#include <vector>

#include "daemon/device/arm.hpp"
#include "daemon/measure/inspector.hpp"

namespace kjit::measure {

// Launches each `pdl` step behind the worst producer that it could meet: one that triggers at once,
// and writes every buffer outside `early` long afterwards. Until then those buffers hold poison. So
// a read before the wait gets poison, and a write before the wait is overwritten.
//
// On the host, the writing happens when the step's first thread waits.
class LateProducer {
 public:
  // Whether a kernel on this device can tell the difference.
  static bool works_on(const device::Device& device);

  LateProducer(Context& context, const device::Arm& arm,
               const std::vector<Inspector::Subject>& subjects);

  // `launch` picks the poison.
  void launch(device::Arm::Packed& packed, std::uint32_t launch,
              runtime::Perturbation perturbation) const;

 private:
  struct Withheld {
    const Inspector::Subject* subject;
    device::Address saved;
  };
  struct Step {
    std::vector<Withheld> buffers{};
    device::Region copies{};  // for Builtins::write_late
  };

  void withhold(const Step& step, std::uint32_t launch) const;
  void launch_on_host(device::Arm::Packed& packed, std::uint32_t launch,
                      runtime::Perturbation perturbation) const;

  Context& context_;
  device::Device& device_;
  const device::Arm& arm_;
  std::deque<device::Memory> memory_;
  std::vector<Step> steps_;
};

}  // namespace kjit::measure
