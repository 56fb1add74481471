#pragma once

#include <functional>
#include <string>
#include <vector>

#include "spec/plan/parameter_types.hpp"
#include "spec/plan/scope.hpp"
#include "sweep/compile/compiled_kernels.hpp"

namespace kjit::sweep {

// Waits for the code to compile, and says how that ended.
using CompileOutcome = std::function<const KernelInfo&(const Code&)>;

using FindParameters = std::function<std::vector<cxx::Parameter>(const Code&)>;

// The result of a configuration that nothing has been done with.
Result blank_result(const spec::Configuration& configuration);

struct CompiledConfiguration {
  spec::Configuration configuration{};  // with its fingerprints
  Result result{};  // unless the status is `compiled`, the message says why it cannot run
  std::string reference_failure{};  // if that is the reference's fault, the whole reason
};

// Waits for the configuration's code, and judges whether it can be launched. Throws where nothing
// could compile, as with no compiler.
CompiledConfiguration compile_configuration(const spec::Planning& planning,
                                            const CompileOutcome& outcome_of,
                                            const FindParameters& find_parameters,
                                            const spec::Problem& problem,
                                            spec::Configuration configuration);

// The same, with real compilers.
CompiledConfiguration compile_configuration(const spec::Planning& planning,
                                            CompiledKernels& kernels, const spec::Problem& problem,
                                            spec::Configuration configuration);

// The status of a configuration that met this error.
Status status_for(ErrorCode code);

// These say which part of a configuration an error came from.
Error setup_error(const Error& cause);
Error reference_error(const Error& cause);

}  // namespace kjit::sweep
