#pragma once

#include "spec/file/spec.hpp"

namespace kjit::fuzz {

// Checks a sweep's names. Where its spaces are small, it also holds each against a plain
// enumeration, and evaluates a configuration.
void plan_if_small(const spec::SweepSpec& spec);

}  // namespace kjit::fuzz
