#pragma once

#include <string>
#include <vector>

#include "client/plan/configuration.hpp"
#include "client/plan/scope.hpp"

namespace kjit::sweep {

// What another shape must meet for this configuration to exist there too: expressions in the
// problem's dimensions alone.
std::vector<std::string> constraints_of(const Planning& planning, const Problem& problem,
                                        const Configuration& configuration);

}  // namespace kjit::sweep
