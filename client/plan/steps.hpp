#pragma once

#include <functional>
#include <string>
#include <vector>

#include "client/plan/scope.hpp"
#include "protocol/launch_plan.hpp"

namespace kjit::sweep {

// Returns the buffer of that name, which the caller evaluates at its first use.
using UseBuffer = std::function<const BufferSpec&(const std::string& name)>;

LaunchPlan evaluate_steps(const std::vector<StepDecl>& steps, Scope& scope,
                          const UseBuffer& use_buffer);

}  // namespace kjit::sweep
