#pragma once

#include <string>
#include <vector>

#include "kjit/sweep.hpp"

namespace kjit::cluster {

struct SlurmOptions {
  std::size_t shards = 0;
  std::vector<std::string> sbatch{};  // the site's options, for every job
  std::string folder{};  // on a shared disk; by default the sweep file's stem and .slurm
  bool resume = false;
};

// The files through which a sweep's tasks communicate with the process that submitted them.
struct JobFolder {
  std::string path;

  std::string job() const { return path + "/job.json"; }
  std::string shard(std::size_t index) const {
    return path + "/shard-" + std::to_string(index) + ".json";
  }
  std::string merged() const { return path + "/merged.json"; }
};

// Submits a job array and a merge job that follows it, waits for their results, and stores the
// run.
sweep::SweepResult run_on_slurm(const sweep::Sweep& job, SlurmOptions options,
                                sweep::Observer& observer);

// What one of those jobs runs: the merge, or else the shard that Slurm's variables name.
void run_slurm_task(const JobFolder& folder, std::size_t shards, bool merges,
                    sweep::Observer& observer);

}  // namespace kjit::cluster
