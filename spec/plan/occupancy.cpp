#include "spec/plan/occupancy.hpp"

#include <algorithm>

#include "spec/file/needs.hpp"
#include "spec/plan/refusals.hpp"

namespace kjit::spec {
namespace {

struct MultiprocessorSlots {
  std::int64_t warps;
  std::int64_t blocks;
};

MultiprocessorSlots slots_of_multiprocessor(std::int64_t capability) {
  if (capability == 75) return {32, 16};
  if (capability == 86 || capability == 87) return {48, 16};
  if (capability == 89 || capability == 101 || capability >= 110) return {48, 24};
  return {64, 32};
}

}  // namespace

std::optional<Occupancy> occupancy_of(const std::string& arch, std::uint32_t max_shared_bytes,
                                      const KernelInfo& kernel, const Geometry& geometry) {
  const std::int64_t capability = compute_capability(arch);
  if (capability < 70 || kernel.is_launcher || geometry.block.volume() < 1) return std::nullopt;
  const MultiprocessorSlots slots = slots_of_multiprocessor(capability);
  const std::int64_t warps = (geometry.block.volume() + 31) / 32;
  // From sm_80 on, the system takes 1 KiB of shared memory for each block.
  const std::int64_t reserved = capability >= 80 ? 1024 : 0;
  const std::int64_t unit = capability >= 80 ? 128 : 256;
  const std::int64_t shared =
      (kernel.shared_bytes + geometry.shared_bytes + reserved + unit - 1) / unit * unit;
  const std::pair<std::int64_t, const char*> allowed[] = {
      {max_threads(Backend::cuda, {.registers = kernel.registers}) / 32 / warps, "registers"},
      {shared == 0 ? INT64_MAX : (max_shared_bytes + reserved) / shared, "shared memory"},
      {slots.warps / warps, "warp slots"},
      {slots.blocks, "block slots"}};

  Occupancy occupancy{std::ranges::min(allowed).first};
  occupancy.share_of_warps =
      static_cast<double>(occupancy.blocks * warps) / static_cast<double>(slots.warps);
  for (const auto& [blocks, resource] : allowed) {
    if (blocks == occupancy.blocks) occupancy.limits.emplace_back(resource);
  }
  return occupancy;
}

}  // namespace kjit::spec
