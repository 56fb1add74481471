#include "daemon/measure/rotation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/text.hpp"

namespace kjit::measure {

std::vector<Rotation> plan_rotation(const std::vector<std::vector<std::size_t>>& arms,
                                    const std::vector<std::uint64_t>& buffer_bytes,
                                    std::uint64_t target_bytes, std::uint64_t budget_bytes) {
  std::vector<std::uint64_t> footprints(arms.size());
  std::vector<std::uint64_t> arm_copies(arms.size(), 1);
  for (std::size_t arm = 0; arm < arms.size(); ++arm) {
    for (const std::size_t buffer : arms[arm]) footprints[arm] += buffer_bytes[buffer];
    if (footprints[arm] == 0) continue;
    arm_copies[arm] = std::clamp<std::uint64_t>(
        (target_bytes + footprints[arm] - 1) / footprints[arm], 1, max_copies);
  }

  // Raise the counts until all arms that share a buffer have the same one.
  std::vector<std::uint64_t> buffer_copies(buffer_bytes.size(), 1);
  for (bool changed = true; std::exchange(changed, false);) {
    for (std::size_t arm = 0; arm < arms.size(); ++arm) {
      for (const std::size_t buffer : arms[arm]) {
        changed = changed || arm_copies[arm] != buffer_copies[buffer];
        arm_copies[arm] = buffer_copies[buffer] = std::max(arm_copies[arm], buffer_copies[buffer]);
      }
    }
  }

  const auto bytes_with = [&](std::uint64_t limit) {
    return std::inner_product(
        buffer_bytes.begin(), buffer_bytes.end(), buffer_copies.begin(), std::uint64_t{0},
        std::plus(),
        [&](std::uint64_t bytes, std::uint64_t copies) { return bytes * std::min(copies, limit); });
  };
  std::uint64_t affordable = max_copies;
  while (affordable > 1 && bytes_with(affordable) > budget_bytes) --affordable;

  std::vector<Rotation> plan;
  for (std::size_t arm = 0; arm < arms.size(); ++arm) {
    const std::uint64_t copies = std::min(arm_copies[arm], affordable);
    Rotation& rotation = plan.emplace_back(Rotation{static_cast<std::uint32_t>(copies)});
    if (footprints[arm] == 0 || copies * footprints[arm] >= target_bytes) continue;
    rotation.shortfall = fmt::format(
        "{}: {} pass between two uses of a copy, not {}, so some data may stay cached",
        copies < arm_copies[arm]
            ? fmt::format("memory allows only {} copies", copies)
            : fmt::format("the buffers are too small for {} copies to fill the cache", copies),
        describe_bytes(copies * footprints[arm]), describe_bytes(target_bytes));
  }
  return plan;
}

}  // namespace kjit::measure
