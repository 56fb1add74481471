#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "client/sweep/recipe.hpp"
#include "client/sweep/scope.hpp"

namespace kjit::sweep {

// Tells the compiler of a constant that will be asked for, so that many are evaluated side by side.
using AnnounceConstant = std::function<void(const Code&)>;

// Every problem of the sweep, with every configuration that its `where` allows. Any mistake in the
// file is thrown from here, before any kernel runs.
std::vector<Problem> plan_sweep(const Planning& planning, const AnnounceConstant& announce);

// The first of the kernel's `require` limits that a compiled step breaks, in words.
std::optional<std::string> broken_limit(const Planning& planning, const Problem& problem,
                                        const Configuration& configuration, const StepRecipe& step,
                                        const KernelInfo& compiled);

}  // namespace kjit::sweep
