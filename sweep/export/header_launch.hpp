#pragma once

#include <string>

#include "sweep/export/policy.hpp"

namespace kjit::sweep {

// The C++ that tests a shape against the constraints that were found at a tuned one.
std::string test_of_constraints(const op::Winner& winner);

// The part of an exported header that gives a rule's derived values and geometry. Empty for results
// that do not record them. `equal` is C++ that compares the configurations `a` and `b`.
std::string render_launch(const Policy& policy, const std::string& equal);

}  // namespace kjit::sweep
