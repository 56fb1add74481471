#pragma once

#include <string>
#include <vector>

#include "kjit/kjit.hpp"

// Whether kjit's timer agrees with a kernel that waits for a known time.
namespace kjit::smoke {

struct TimerReading {
  double known_us;
  double measured_us;  // the fastest sample, since other work on the machine can only add to one
  bool passed;
};

struct TimerCheck {
  std::vector<TimerReading> readings{};
  std::string error{};  // why there are no readings

  bool passed() const;
};

// `spin` is the kernel in kernel_sources/operators/spin.cu.
TimerCheck check_timer(Device& device, const Kernel& spin);

}  // namespace kjit::smoke
