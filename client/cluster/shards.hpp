#pragma once

#include <string>
#include <vector>

#include "client/sweep/job.hpp"
#include "client/sweep/sweep.hpp"

// A sweep done in shards, and joined again.
namespace kjit::cluster {

// How to run a job on this machine.
sweep::SweepOptions options_for(const sweep::Job& job, std::uint32_t device = 0,
                                bool resume = false);

sweep::SweepResult run_shard(Client& client, const sweep::Job& job, const sweep::SweepSpec& spec,
                             sweep::Shard shard, sweep::SweepOptions options,
                             sweep::Observer& observer);

struct NamedResults {
  std::string name;  // for errors
  sweep::SweepResult results;
};

// Throws, naming them, where shards are missing or repeated, or differ in their job, device model,
// compiler or headers. A problem that was split comes out unconfirmed.
sweep::SweepResult merge(std::vector<NamedResults> shards);

// Times the finalists of each unconfirmed problem together. Where it cannot, the problem stays
// unconfirmed, and a warning says why.
void confirm(sweep::SweepResult& merged, const sweep::ShardOrigin& origin, std::uint32_t device,
             sweep::Observer& observer);

// Says so of any problem that is unconfirmed.
void warn_of_unconfirmed(sweep::SweepResult& merged, const std::string& reason);

// Two devices whose times can be compared have the same.
std::string model_of(const DeviceInfo& device);

}  // namespace kjit::cluster
