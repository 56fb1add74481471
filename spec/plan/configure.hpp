#pragma once

#include "spec/plan/configuration.hpp"
#include "spec/plan/scope.hpp"

namespace kjit::spec {

// Evaluates all that a kernel's table says, in the scope of one of its configurations.
Configuration configure(const KernelDecl& kernel, Settings params, Scope& scope);

// Evaluates only the reference, which is enough to tell whether two kernels can be ranked together.
Configuration configure_reference(const KernelDecl& kernel, Settings params, Scope& scope);

}  // namespace kjit::spec
