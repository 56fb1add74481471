#pragma once

#include <set>
#include <string>
#include <vector>

#include "spec/plan/configuration.hpp"

namespace kjit::spec {

// The candidate kernels among which an overall best is named. Kernels are comparable only if they
// compute the same thing, so these are all the candidates if they share a reference and have the
// same outputs; or else the only group of two or more that do; or else none. A kernel's first
// configuration stands for it.
std::set<std::string> ranked_kernels(const std::vector<Configuration>& configurations);

}  // namespace kjit::spec
