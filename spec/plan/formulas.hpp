#pragma once

#include <string>

#include "spec/plan/configuration.hpp"

namespace kjit::spec {

// The expressions that decide which other shapes a configuration takes, and how it launches on
// them. Two files can agree on every tuned shape, and still differ in these.
std::string launch_formulas(const SweepSpec& spec, const Configuration& configuration);

// Whether the reference is written as the launch is, and has compiled to the same code. A reference
// that fixes its parameters is not, even for the configuration that has those values. Nor is a
// trusted kernel with no parameters, which is entered against other kernels.
bool is_own_reference(const SweepSpec& spec, const Configuration& configuration);

}  // namespace kjit::spec
