#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "kjit/client.hpp"
#include "kjit/sweep/results.hpp"

// Finished sweeps, as `kjit history` shows them.
namespace kjit::sweep {

struct StoredRun {
  std::string id{};
  std::string job{};  // the sweep's name
  std::string device{};
  std::string summary{};
  double seconds = 0;
  std::chrono::seconds recorded{};  // since the Unix epoch
};

// Newest first; of every job where `job` is empty.
std::vector<StoredRun> list_runs(Client& client, const std::string& job = "");

// Throws where there is no such run.
SweepResult load_run(Client& client, const std::string& id);

// Stores a run and its winners. Sweep::run does this itself; it is for runs merged from shards.
// Where they cannot be stored, the results get a warning.
void store_run(Client& client, SweepResult& sweep);

}  // namespace kjit::sweep
