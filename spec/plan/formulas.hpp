#pragma once

#include <string>

#include "spec/plan/configuration.hpp"

namespace kjit::spec {

// The expressions that decide which other shapes a configuration takes, and how it launches on
// them. Two files can agree on every tuned shape, and still differ in these.
std::string launch_formulas(const SweepSpec& spec, const Configuration& configuration);

}  // namespace kjit::spec
