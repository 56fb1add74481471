#include "daemon/device/arm.hpp"

#include <algorithm>

namespace kjit::device {

Arm::Arm(Device& device, Resources& resources, const protocol::Arm& request)
    : resources_(resources),
      request_(request),
      stream_(device.stream()),
      launch_(
          device.driver(), request.steps,
          [&](protocol::Handle handle) -> Function& { return resources.use_function(handle); },
          [&](protocol::Handle handle) {
            const Buffer& buffer = resources.buffer(handle);
            return runtime::BoundBuffer{buffer.spec(), buffer.original().address};
          }) {}

std::vector<Buffer*> Arm::buffers() const {
  std::vector<Buffer*> found;
  for (const LaunchPlan::Step& step : request_.steps) {
    for (const LaunchPlan::Argument& argument : step.arguments) {
      for (const LaunchPlan::BufferReference& reference : argument.references) {
        Buffer* buffer = &resources_.buffer(reference.buffer);
        if (std::ranges::count(found, buffer) == 0) found.push_back(buffer);
      }
    }
  }
  return found;
}

}  // namespace kjit::device
