#pragma once

#include <string>
#include <vector>

#include "kjit/sweep/results.hpp"

namespace kjit::cluster {

struct NamedResults {
  std::string name;  // for errors
  sweep::SweepResult results;
};

// Joins the results of a sweep's shards. Throws, naming the shards, if any are missing or repeated,
// or differ in their job, device model, compiler or headers. A problem that was split over several
// shards comes out unconfirmed.
sweep::SweepResult merge(std::vector<NamedResults> shards);

// Times from two devices can be compared if this is the same for both.
std::string model_of(const DeviceInfo& device);

}  // namespace kjit::cluster
