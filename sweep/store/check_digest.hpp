#pragma once

#include <string>

#include "spec/plan/configuration.hpp"
#include "sweep/compile/file_versions.hpp"

namespace kjit::sweep {

// Identifies what a configuration was held against: its reference's machine code and launch, the
// tolerances, and the data that the sweep file states. The seed is left out, and so are tensors
// that a caller gave in memory. The reference must have been compiled.
std::string check_digest(const spec::Configuration& configuration, FileVersions& files);

}  // namespace kjit::sweep
