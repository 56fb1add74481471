#pragma once

#include <cstdint>
#include <string>

#include "protocol/launch_plan.hpp"

// Checks that run before a launch reaches the driver. Each throws a `launch_error` with the cause.
namespace kjit::runtime {

// The message is built only on failure, because these checks run for every launch.
template <class MakeMessage>
void require(bool holds, MakeMessage make_message) {
  if (!holds) throw Error(ErrorCode::launch_error, make_message());
}

// CUDA's limits apply on every back end, so that a sweep on the host finds what a GPU would refuse.
void check_geometry(const Geometry& geometry, const KernelInfo& kernel, const DeviceInfo& device);

void check_arguments(const std::vector<LaunchPlan::Argument>& arguments, const KernelInfo& kernel);

// Returns `map` with its strides filled in. The map must lie within the `count` elements of
// `buffer`.
TensorMap checked_tensor_map(TensorMap map, std::uint64_t count, const std::string& buffer);

}  // namespace kjit::runtime
