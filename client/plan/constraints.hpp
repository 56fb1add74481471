#pragma once

#include <string>
#include <vector>

#include "client/plan/configuration.hpp"
#include "client/plan/scope.hpp"

namespace kjit::sweep {

// The conditions that another problem must meet for this configuration to be valid there too. They
// are expressions in the problem's dimensions alone.
std::vector<std::string> constraints_of(const Planning& planning, const Problem& problem,
                                        const Configuration& configuration);

}  // namespace kjit::sweep
