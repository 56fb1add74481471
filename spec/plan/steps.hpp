#pragma once

#include <functional>
#include <string>
#include <vector>

#include "spec/plan/configuration.hpp"
#include "spec/plan/scope.hpp"

namespace kjit::spec {

// Returns the buffer of that name, which the caller evaluates at its first use.
using UseBuffer = std::function<const PlannedBuffer&(const std::string& name)>;

LaunchPlan evaluate_steps(const std::vector<StepDecl>& steps, Scope& scope,
                          const UseBuffer& use_buffer);

}  // namespace kjit::spec
