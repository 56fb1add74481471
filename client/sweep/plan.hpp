#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/search/space.hpp"
#include "client/sweep/recipe.hpp"
#include "client/sweep/scope.hpp"

namespace kjit::sweep {

// Tells the compiler of a constant that will be asked for, so that many are evaluated side by side.
using AnnounceConstant = std::function<void(const Code&)>;

// One kernel on one problem, before any configuration is evaluated.
struct KernelSpace {
  const KernelDecl* kernel;
  std::vector<const Expression*> conditions{};       // that the space applies
  std::vector<const Expression*> late_conditions{};  // which need the kernel's constants
  std::optional<std::string> unmet{};                // why the target will not do
  std::shared_ptr<const Space> space{};
};

// With no configurations yet. Without a division, all of them.
std::vector<Problem> list_problems(const Planning& planning, const Division& division = {});

std::vector<KernelSpace> spaces_of(const Planning& planning, const Problem& problem);

// Evaluates these of a kernel's configurations, and adds those that its late conditions allow.
void add_configurations(const Planning& planning, const KernelSpace& space,
                        const std::vector<Settings>& chosen, const AnnounceConstant& announce,
                        Problem& problem);

// Every problem of the sweep, with every configuration that its `where` allows. Any mistake in the
// file is thrown from here, before any kernel runs. Every share of a problem has its controls.
std::vector<Problem> plan_sweep(const Planning& planning, const AnnounceConstant& announce,
                                const Division& division = {});

// The first of the kernel's `require` limits that a compiled step breaks, in words.
std::optional<std::string> broken_limit(const Planning& planning, const Problem& problem,
                                        const Configuration& configuration, const StepRecipe& step,
                                        const KernelInfo& compiled);

}  // namespace kjit::sweep
