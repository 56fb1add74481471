#include "kjit/spec/options.hpp"

#include <array>
#include <charconv>

#include "base/reject.hpp"

namespace kjit::spec {

std::string_view to_string(Objective objective) {
  return objective == Objective::time ? "time" : "energy";
}

std::string_view to_string(Strategy strategy) {
  return std::array<std::string_view, 3>{"exhaustive", "random", "guided"}.at(
      static_cast<std::size_t>(strategy));
}

std::string_view to_string(Role role) {
  return std::array<std::string_view, 3>{"candidate", "baseline", "control"}.at(
      static_cast<std::size_t>(role));
}

Shard parse_shard(const std::string& text) {
  constexpr std::size_t max_shards = 100'000;
  Shard shard;
  const char* end = text.data() + text.size();
  const auto index = std::from_chars(text.data(), end, shard.index);
  if (index.ec == std::errc() && *index.ptr == '/') {
    const auto count = std::from_chars(index.ptr + 1, end, shard.count);
    if (count.ec == std::errc() && count.ptr == end && shard.index < shard.count &&
        shard.count <= max_shards)
      return shard;
  }
  reject("'{}' is not a shard; write I/N, with I from 0 to N - 1 and N up to {}, such as 0/4", text,
         max_shards);
}

}  // namespace kjit::spec
