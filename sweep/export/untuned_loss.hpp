#pragma once

#include <string>

#include "kjit/sweep/results.hpp"

namespace kjit::sweep {

// A sentence on what the nearest winner loses on a shape that was not tuned. A point of a range
// gets the winners of the next points on either side, and stands for half of the values in each
// gap. Any other shape gets the nearest other winner that was timed on it.
std::string describe_untuned_loss(const SweepResult& sweep, const std::string& kernel);

}  // namespace kjit::sweep
