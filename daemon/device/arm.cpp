#include "daemon/device/arm.hpp"

#include <algorithm>

namespace kjit::device {

Arm::Arm(Device& device, Resources& resources, const protocol::Arm& request)
    : resources_(resources),
      request_(request),
      stream_(device.stream()),
      callable_(resources.callable_of(request)),
      launch_(
          device.driver(), request.steps,
          [&](protocol::Handle handle) -> Function& { return resources.use_function(handle); },
          [&](protocol::Handle handle) {
            const Buffer& buffer = resources.buffer(handle);
            return runtime::BoundBuffer{buffer.spec(), buffer.original().address};
          }) {}

std::vector<Buffer*> Arm::buffers() const {
  std::vector<Buffer*> found;
  const auto add = [&](Buffer* buffer) {
    if (std::ranges::count(found, buffer) == 0) found.push_back(buffer);
  };
  for (const LaunchPlan::Step& step : request_.steps) {
    for (const LaunchPlan::Argument& argument : step.arguments) {
      for (const LaunchPlan::BufferReference& reference : argument.references)
        add(&resources_.buffer(reference.buffer));
    }
  }
  for (std::size_t searched = 0; searched < found.size();) {  // `found` grows meanwhile
    Buffer& buffer = *found[searched++];
    resources_.pointer_finder().search(buffer);
    for (const Buffer::Pointer& pointer : buffer.pointers()) add(pointer.target);
  }
  return found;
}

bool Arm::has_table_in_symbol() const {
  for (const LaunchPlan::Step& step : request_.steps) {
    for (const LaunchPlan::Symbol& symbol : step.symbols) {
      Buffer& buffer = resources_.buffer(symbol.buffer);
      resources_.pointer_finder().search(buffer);
      if (buffer.is_table()) return true;
    }
  }
  return false;
}

bool Arm::uses_shared_memory() const {
  return std::ranges::any_of(request_.steps, [&](const LaunchPlan::Step& step) {
    const std::optional<KernelInfo>& kernel = resources_.use_function(step.function).kernel();
    return kernel && kernel->shared_bytes + step.geometry.shared_bytes > 0;
  });
}

bool Arm::has_host_code() const {
  return std::ranges::any_of(request_.steps, [&](const LaunchPlan::Step& step) {
    const std::optional<KernelInfo>& kernel = resources_.use_function(step.function).kernel();
    return !kernel || kernel->is_launcher;
  });
}

bool Arm::uses_pdl() const {
  return std::ranges::any_of(request_.steps,
                             [](const LaunchPlan::Step& step) { return step.geometry.pdl; });
}

bool Arm::may_read_early(std::size_t step, const Buffer& buffer) const {
  return buffer.spec().role == BufferRole::in &&
         std::ranges::any_of(request_.steps[step].early, [&](protocol::Handle handle) {
           return &resources_.buffer(handle) == &buffer;
         });
}

}  // namespace kjit::device
