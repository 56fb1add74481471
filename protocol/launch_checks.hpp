#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "protocol/launch_plan.hpp"

// Checks of a launch that need no device. They run before it reaches the driver, and in a sweep as
// soon as its kernel has compiled.
namespace kjit {

// Throws a `launch_error`. The message is built only on failure, because this runs for every
// launch.
template <class MakeMessage>
void require(bool holds, MakeMessage make_message) {
  if (!holds) throw Error(ErrorCode::launch_error, make_message());
}

// Every reason that the step's arguments or geometry do not suit the kernel. CUDA's limits apply on
// every back end, so that a sweep on the host finds what a GPU would refuse.
std::vector<std::string> launch_problems(const LaunchPlan::Step& step, const KernelInfo& kernel,
                                         std::uint32_t max_shared_bytes);

// Throws `unsupported` for a cooperative launch on a back end that has none.
void require_cooperative_support(Backend backend, const Geometry& geometry);

// A struct is laid out with its tensor maps aligned to 64 bytes, but CUDA 13 aligns CUtensorMap to
// 128. This gives that layout, which is used if the kernel's parameter has its size.
LaunchPlan::Argument with_wide_tensor_maps(LaunchPlan::Argument argument);

// The message for a block with more threads than its kernel can run.
std::string block_too_large(std::int64_t threads, std::int64_t max_threads);

// Returns `map` with its strides filled in. The map must lie within the `count` elements of
// `buffer`.
TensorMap checked_tensor_map(TensorMap map, std::uint64_t count, const std::string& buffer);

std::string too_large_to_cooperate(std::int64_t blocks, std::int64_t resident_blocks);

}  // namespace kjit
