#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kjit::measure {

// With more copies, the graph of launches would take too long to build.
inline constexpr std::uint32_t max_copies = 512;

struct Rotation {
  std::uint32_t copies = 1;
  std::string shortfall{};  // why part of the data may still be cached, if so
};

// Chooses how many copies each arm cycles through, so that `target_bytes` of data are accessed
// between two uses of the same copy. `arms` lists each arm's rotated buffers as indices into
// `buffer_bytes`.
//
// Arms that share a buffer get the same count. Each sample then makes whole passes in the same
// order, so the copies are just as far apart when one arm follows another.
std::vector<Rotation> plan_rotation(const std::vector<std::vector<std::size_t>>& arms,
                                    const std::vector<std::uint64_t>& buffer_bytes,
                                    std::uint64_t target_bytes, std::uint64_t budget_bytes);

}  // namespace kjit::measure
