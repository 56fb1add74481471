#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "client/plan/plan.hpp"

namespace kjit::sweep {

// For some of a sweep's problems, the only configurations to run. Both are given by ordinal.
using Selection = std::map<std::size_t, std::set<std::size_t>>;

// All that one run will do.
struct Work {
  std::vector<Problem> problems{};
  // With a budget, each problem starts with no configurations, and a search picks from these.
  std::vector<std::vector<KernelSpace>> spaces{};
  std::size_t configurations = 0;  // the most that will be tried
};

// Plans the whole sweep, or just a shard or a selection of it. All that can be planned is planned
// before anything runs, so that a mistake in the file costs no time and the compilers never wait.
Work plan_work(const Planning& planning, const AnnounceConstant& announce,
               const std::optional<Shard>& shard, const std::optional<Selection>& selection);

}  // namespace kjit::sweep
