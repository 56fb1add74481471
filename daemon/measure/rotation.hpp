#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kjit::measure {

// A longer graph would cost more to build than it is worth.
inline constexpr std::uint32_t max_copies = 512;

struct Rotation {
  std::uint32_t copies = 1;
  std::string shortfall{};  // why part of the data may still be cached, if so
};

// How many copies each arm walks through, so that `target_bytes` pass between two uses of one.
// `arms` lists each arm's rotated buffers as indices into `buffer_bytes`.
//
// Arms that share a buffer get the same count. Each sample then makes whole passes in the same
// order, so the distance holds from one arm to the next as well.
std::vector<Rotation> plan_rotation(const std::vector<std::vector<std::size_t>>& arms,
                                    const std::vector<std::uint64_t>& buffer_bytes,
                                    std::uint64_t target_bytes, std::uint64_t budget_bytes);

}  // namespace kjit::measure
