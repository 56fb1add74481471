#pragma once

#include <string_view>

#include "daemon/host_code/adapted_program.hpp"

namespace kjit::host_code {

// Chooses remedies for the errors of a failed compile, and applies them. A compile is slow and
// reports many errors, so all are answered at once.
void apply_remedies(AdaptedProgram& program, std::string_view log);

}  // namespace kjit::host_code
