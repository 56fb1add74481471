#pragma once

#include <cstdint>

#include "kjit/sweep/results.hpp"
#include "sweep/check/workspace.hpp"

namespace kjit::sweep {

// Launches a configuration and compares its outputs with its reference's. Sets the result's status
// to `ok` or `wrong`, with the reasons. Throws where the launch or the reference fails.
CheckReport check_configuration(Device& device, Workspace& workspace,
                                const spec::Configuration& configuration, std::uint32_t launches,
                                Result& result);

}  // namespace kjit::sweep
