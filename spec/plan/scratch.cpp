#include "spec/plan/scratch.hpp"

#include <algorithm>

namespace kjit::spec {

BufferNames scratch_of(const Configuration& configuration) {
  BufferNames names;
  for (const std::string& name : configuration.launch.buffers) {
    if (configuration.buffers.at(name).spec.role == BufferRole::scratch &&
        std::ranges::count(configuration.setup.buffers, name) == 0)
      names.push_back(name);
  }
  return names;
}

void zero_first(LaunchPlan& plan, const BufferNames& names) {
  if (plan.steps.empty()) return;
  std::vector<LaunchPlan::Id>& zeroed = plan.steps[0].zeroed;
  zeroed.clear();
  for (LaunchPlan::Id id = 0; id < plan.buffers.size(); ++id) {
    if (std::ranges::count(names, plan.buffers[id]) > 0) zeroed.push_back(id);
  }
}

}  // namespace kjit::spec
