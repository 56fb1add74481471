#pragma once

#include "kjit/sweep.hpp"

namespace kjit::cluster {

// Runs a shard on each local device of the same model as the one in `options`, and confirms the
// merged results on that one.
sweep::SweepResult run_on_all_devices(const sweep::Sweep& job, sweep::RunOptions options,
                                      sweep::Observer& observer);

}  // namespace kjit::cluster
