#pragma once

#include "client/cluster/shards.hpp"

namespace kjit::cluster {

// Runs a shard on each local device that is like the one in `options`, and confirms on that one.
sweep::SweepResult run_on_all_devices(Client& client, const sweep::Job& job,
                                      const sweep::SweepSpec& spec,
                                      const sweep::SweepOptions& options,
                                      sweep::Observer& observer);

}  // namespace kjit::cluster
