#pragma once

#include <cstddef>
#include <functional>

#include "client/engine/problem_state.hpp"
#include "client/plan/scope.hpp"

namespace kjit::sweep {

// Waits for the code to compile, and says how that ended.
using CompileOutcome = std::function<const KernelInfo&(const Code&)>;

// The first stage. It gives one configuration its fingerprints and its result its resources, and
// returns whether the status is `compiled`. Otherwise the status and the message say why the
// configuration cannot run. It throws where nothing could compile, as with no compiler.
bool run_compile_stage(const Planning& planning, const CompileOutcome& outcome_of,
                       ProblemState& state, std::size_t index);

// The status of a configuration that met this error.
Status status_for(ErrorCode code);

}  // namespace kjit::sweep
