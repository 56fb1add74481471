#pragma once

#include <memory>
#include <optional>

#include "kjit/device_types.hpp"
#include "op/shape_rules.hpp"
#include "sweep/compile/loaded_sweep.hpp"

namespace kjit::python {

// Python's _core.Sweep.
struct SweepJob {
  sweep::LoadedSweep loaded;
  std::uint32_t device = 0;
  sweep::Settings shape{};  // if it is for just one
  std::optional<DeviceInfo>
      own_device{};  // if it is for this process's tensors, in place of `device`

  op::ShapeRules rules(const std::string& kernel = "") const {
    return {std::make_shared<const spec::SweepSpec>(loaded.spec), kernel};
  }
};

}  // namespace kjit::python
