#include "client/sweep/share.hpp"

#include <charconv>

#include "base/text.hpp"
#include "client/sweep/value.hpp"

namespace kjit::sweep {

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
  reject(concat("'", text, "' is not a shard; write I/N, with I from 0 to N - 1 and N up to ",
                max_shards, ", such as 0/4"));
}

std::vector<Share> shares_of(Shard shard, std::size_t problems, bool may_split) {
  if (problems < shard.count && may_split) {
    const std::size_t problem = shard.index % problems;
    return {{problem, shard.index / problems, (shard.count - problem + problems - 1) / problems}};
  }
  std::vector<Share> shares;
  for (std::size_t problem = shard.index; problem < problems; problem += shard.count)
    shares.push_back({problem});
  return shares;
}

}  // namespace kjit::sweep
