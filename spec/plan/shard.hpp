#pragma once

#include <vector>

#include "spec/plan/configuration.hpp"

namespace kjit::spec {

// The problems that one shard of a sweep runs. Whole problems go to the shards in turn. With fewer
// problems than shards, and if `may_split`, the shards go to the problems in turn, and each runs a
// shard of its problem's configurations.
std::vector<Problem> problems_of_shard(const std::vector<Problem>& problems, Shard shard,
                                       bool may_split);

}  // namespace kjit::spec
