#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "spec/plan/configuration.hpp"
#include "spec/plan/scope.hpp"
#include "spec/plan/space.hpp"

namespace kjit::spec {

// Starts compiling a constant whose value will be needed, so that many compile in parallel.
using AnnounceConstant = std::function<void(const Code&)>;

// One kernel on one problem, before any configuration is evaluated.
struct KernelSpace {
  const KernelDecl* kernel;
  std::vector<const Expression*> conditions{};       // applied while the space is listed
  std::vector<const Expression*> late_conditions{};  // applied afterwards: they use constants
  std::optional<std::string> unmet{};  // why the target does not meet the kernel's `needs`
  std::shared_ptr<const Space> space{};
};

// All the sweep's problems, with no configurations yet.
std::vector<Problem> list_problems(const Planning& planning);

std::vector<KernelSpace> spaces_of(const Planning& planning, const Problem& problem);

// Why these parameters are not among the kernel's at this shape, if they are not. They were at
// `known_shape`, so only a choice that changes with the shape can exclude them.
std::optional<std::string> why_excluded(const Planning& planning, const KernelDecl& kernel,
                                        const Settings& params, const Settings& shape,
                                        const Settings& known_shape);

// Evaluates these of a kernel's configurations, and adds those that its late conditions allow.
void add_configurations(const Planning& planning, const KernelSpace& space,
                        const std::vector<Settings>& chosen, const AnnounceConstant& announce,
                        Problem& problem);

// The spaces of each problem. Throws if they have too many configurations to go through.
using ProblemSpaces = std::vector<std::vector<KernelSpace>>;
ProblemSpaces listable_spaces(const Planning& planning, const std::vector<Problem>& problems);

// Gives each problem every configuration that it includes and that `where` allows. Controls are in
// every shard. Any mistake in the file is thrown from here, before any kernel runs.
void add_all_configurations(const Planning& planning, const AnnounceConstant& announce,
                            std::vector<Problem>& problems);
void add_all_configurations(const Planning& planning, const AnnounceConstant& announce,
                            const ProblemSpaces& spaces, std::vector<Problem>& problems);

// The same configurations, for a problem that has too many to hold. Each call of `visit` gets a
// copy of the problem with the next `batch_size` or fewer.
void for_each_batch(const Planning& planning, const AnnounceConstant& announce,
                    const std::vector<KernelSpace>& spaces, const Problem& problem,
                    std::size_t batch_size, const std::function<void(Problem&)>& visit);

// The first of the kernel's `require` limits that a compiled step breaks, in words.
std::optional<std::string> broken_limit(const Planning& planning, const Problem& problem,
                                        const Configuration& configuration,
                                        const LaunchPlan::Step& step, const KernelInfo& compiled);

// Starts the compiles that adding these configurations will wait for.
void announce_constants(const Planning& planning, const KernelSpace& space, const Problem& problem,
                        const std::vector<Settings>& chosen, const AnnounceConstant& announce);

}  // namespace kjit::spec
