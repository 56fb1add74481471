#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace kjit::sweep {

struct Shard {
  std::size_t index = 0;
  std::size_t count = 1;
};

// "2/8"
Shard parse_shard(const std::string& text);

// What one run does of one problem. A configuration's place counts through the kernels' points in
// the order of the file.
struct Share {
  std::size_t problem = 0;
  std::size_t part = 0;
  std::size_t parts = 1;
  std::optional<std::set<std::size_t>> only{};  // these places, whatever the part

  bool has(std::size_t place) const { return only ? only->contains(place) : place % parts == part; }
};

// The shares of a run, given how many problems the sweep has.
using Division = std::function<std::vector<Share>(std::size_t problems)>;

// Problems are dealt to the shards in turn. With too few problems, the shards are dealt to them,
// and split each one's configurations if they `may_split`.
std::vector<Share> shares_of(Shard shard, std::size_t problems, bool may_split);

}  // namespace kjit::sweep
