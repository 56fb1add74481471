#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "kjit/sweep/terms.hpp"
#include "spec/plan/plan.hpp"

namespace kjit::sweep {

// For some of a sweep's problems, the only configurations to run. Both are given by ordinal.
using Selection = std::map<std::size_t, std::set<std::size_t>>;

// A sweep that only compiles, and has more configurations than this, takes this many at a time.
inline constexpr std::size_t compile_batch_size = 10'000;

// All that one run will do.
struct Work {
  std::vector<spec::Problem> problems{};
  // With a budget or in batches, each problem starts with no configurations, and gets them from
  // these. Otherwise each is empty.
  spec::ProblemSpaces spaces{};
  std::size_t configurations = 0;  // the most that will be tried
  bool is_in_batches = false;
};

// Plans the whole sweep, or just a shard or a selection of it. All that can be planned is planned
// before anything runs, so that a mistake in the file costs no time and the compilers never wait.
// Throws at once if the run would be too large.
Work plan_work(const spec::Planning& planning, const spec::AnnounceConstant& announce,
               const std::optional<Shard>& shard, const std::optional<Selection>& selection,
               bool compile_only);

}  // namespace kjit::sweep
