#pragma once

#include <vector>

#include "kjit/sweep/results.hpp"

namespace kjit::sweep {

// For each problem, whether another has the same dimensions, so that only their names differ.
std::vector<bool> find_shared_shapes(const SweepResult& sweep);

}  // namespace kjit::sweep
