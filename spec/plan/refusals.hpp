#pragma once

#include "spec/plan/configuration.hpp"
#include "spec/plan/parameter_types.hpp"
#include "spec/plan/scope.hpp"

namespace kjit::spec {

// Throws if the target could never make this step of the plan, and gives every reason. The code is
// `unsupported` if the target lacks a feature, and otherwise `launch_error`.
void require_launchable(const Planning& planning, const Configuration& configuration,
                        const LaunchPlan& plan, std::size_t step, const KernelInfo& kernel,
                        const std::vector<cxx::Parameter>& parameters);

// How many blocks the whole device holds at once. Nothing if there is no device, or kjit cannot
// tell.
std::optional<std::int64_t> resident_blocks(const Planning& planning, const KernelInfo& kernel,
                                            const Geometry& geometry);

// Why the grid is too large for the cooperative launch that it asks for, if it is.
std::optional<std::string> cooperative_refusal(const Planning& planning, const KernelInfo& kernel,
                                               const Geometry& geometry);

// The most shared memory that a block can opt in to. There is no limit for an unknown architecture.
std::uint32_t max_shared_bytes(const Planning& planning);

// The largest block that the kernel's registers and launch bounds allow.
std::int64_t max_threads(Backend backend, const KernelInfo& kernel);

}  // namespace kjit::spec
