#pragma once

#include "client/sweep/recipe.hpp"
#include "client/sweep/scope.hpp"

namespace kjit::sweep {

// Evaluates all that a kernel's table says, in the scope of one of its configurations.
Configuration configure(const KernelDecl& kernel, Settings params, Scope& scope);

}  // namespace kjit::sweep
