#pragma once

#include <optional>

#include "kjit/sweep.hpp"
#include "sweep/compile/loaded_sweep.hpp"
#include "sweep/run/work.hpp"

namespace kjit::sweep {

// What Sweep::run does: it plans the work, runs each problem, adds the caveats and stores the run.
// Without a `device` it opens one, unless it only compiles. A shard or a selection stores its
// results, but no run and no winners.
SweepResult run_sweep(const LoadedSweep& sweep, const RunOptions& options, Device* device = nullptr,
                      const std::optional<Selection>& selection = {});

}  // namespace kjit::sweep
