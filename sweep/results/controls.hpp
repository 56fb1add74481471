#pragma once

#include <string>
#include <vector>

#include "kjit/sweep/results.hpp"
#include "spec/file/spec.hpp"

namespace kjit::sweep {

// Why one of the sweep's controls did not behave as it must on this problem; empty where all did.
std::string control_failure(const spec::SweepSpec& spec, const std::vector<Result>& results,
                            bool compile_only);

}  // namespace kjit::sweep
