#pragma once

#include <cstdint>
#include <vector>

#include "spec/plan/scope.hpp"

namespace kjit::spec {

// Divides a range into stretches, and returns a problem for the largest value of each. The values
// of a stretch compile to the same code, and above 16 they are within a factor of two of each
// other.
std::vector<Problem> points_of_range(const Planning& planning, const Problem& whole,
                                     const Range& range);

// The point of a range with another value in its place, and no configurations.
Problem moved_to(const Problem& point, std::int64_t value);

// Whether any candidate kernel has a configuration for the problem.
bool has_candidates(const Planning& planning, const Problem& problem);

}  // namespace kjit::spec
