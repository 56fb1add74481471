#pragma once

#include <string>
#include <vector>

#include "kjit/sweep/results.hpp"
#include "spec/file/spec.hpp"

namespace kjit::sweep {

// The sweep's search, with a T4 file's times in place of a device's. Nothing is compiled or stored.
SweepResult replay_sweep(const spec::SweepSpec& spec, const std::string& t4_path,
                         const std::vector<std::string>& start_from);

}  // namespace kjit::sweep
