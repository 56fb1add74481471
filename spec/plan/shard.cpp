#include "spec/plan/shard.hpp"

namespace kjit::spec {

std::vector<Problem> problems_of_shard(const std::vector<Problem>& problems, Shard shard,
                                       bool may_split) {
  const std::size_t count = problems.size();
  if (count < shard.count && may_split) {
    const std::size_t ordinal = shard.index % count;
    Problem problem = problems[ordinal];
    problem.shard = {shard.index / count, (shard.count - ordinal + count - 1) / count};
    return {problem};
  }
  std::vector<Problem> own;
  for (std::size_t i = shard.index; i < count; i += shard.count) own.push_back(problems[i]);
  return own;
}

}  // namespace kjit::spec
