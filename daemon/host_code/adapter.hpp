#pragma once

#include "daemon/compile/compiler.hpp"
#include "daemon/host_code/adapted_program.hpp"

namespace kjit::host_code {

// Compiles in as many passes as it takes. The first pass reads the user's files unchanged, so a
// source that compiles is never altered. Each later pass answers the errors of the one before: it
// removes host code, leaves out a header, or brings one in.
compile::CompileResult compile_in_passes(AdaptedProgram& program);

}  // namespace kjit::host_code
