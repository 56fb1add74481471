#pragma once

#include <string>
#include <vector>

#include "spec/plan/configuration.hpp"

namespace kjit::spec {

using BufferNames = std::vector<std::string>;

// The launch's scratch buffers, but for those that a set-up fills for it.
BufferNames scratch_of(const Configuration& configuration);

// Makes the plan set these of its buffers to zeros before its first step.
void zero_first(LaunchPlan& plan, const BufferNames& names);

}  // namespace kjit::spec
