#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kjit/device_types.hpp"

namespace kjit::spec {

// How many of a launch's blocks a multiprocessor holds at once.
struct Occupancy {
  std::int64_t blocks = 0;
  double share_of_warps = 0;
  std::vector<std::string> limits{};  // "registers": each resource that allows no more blocks
};

// For NVIDIA GPUs from sm_70 on, with the largest carve-out of shared memory.
std::optional<Occupancy> occupancy_of(const std::string& arch, std::uint32_t max_shared_bytes,
                                      const KernelInfo& kernel, const Geometry& geometry);

}  // namespace kjit::spec
