#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "client/sweep/results.hpp"
#include "kjit/client.hpp"

// Finished sweeps, kept among the measurements.
namespace kjit::sweep {

struct StoredRun {
  std::string id;
  std::chrono::seconds recorded;
  std::string job;
  std::string device;
  std::string summary;
};

// One row for listing it, and one with its results.
std::vector<Measurement> rows_for_run(const SweepResult& sweep);

// For a run that was joined from shards. Where it cannot be stored, it gets a warning.
void store_run(Client& client, SweepResult& sweep);

// Newest first; of every job where `job` is empty.
std::vector<StoredRun> list_runs(Client& client, const std::string& job);

// Throws where there is no such run.
SweepResult load_run(Client& client, const std::string& id);

}  // namespace kjit::sweep
