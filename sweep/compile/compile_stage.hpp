#pragma once

#include <cstddef>
#include <functional>

#include "spec/plan/parameter_types.hpp"
#include "spec/plan/scope.hpp"
#include "sweep/compile/compiled_kernels.hpp"
#include "sweep/compile/problem_state.hpp"

namespace kjit::sweep {

// Waits for the code to compile, and says how that ended.
using CompileOutcome = std::function<const KernelInfo&(const Code&)>;

using FindParameters = std::function<std::vector<Parameter>(const Code&)>;

// The first stage. It gives one configuration its fingerprints and its result its resources, and
// returns whether the status is `compiled`. Otherwise the status and the message say why the
// configuration cannot run. It throws where nothing could compile, as with no compiler.
bool run_compile_stage(const spec::Planning& planning, const CompileOutcome& outcome_of,
                       const FindParameters& find_parameters, ProblemState& state,
                       std::size_t index);

// The same, with real compilers.
bool run_compile_stage(const spec::Planning& planning, CompiledKernels& kernels,
                       ProblemState& state, std::size_t index);

// The status of a configuration that met this error.
Status status_for(ErrorCode code);

// These say which part of a configuration an error came from.
Error setup_error(const Error& cause);
Error reference_error(const Error& cause);

}  // namespace kjit::sweep
