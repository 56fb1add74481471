#include "sweep/compile/compile_stage.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/files.hpp"
#include "spec/plan/formulas.hpp"
#include "spec/plan/plan.hpp"
#include "spec/plan/refusals.hpp"

namespace kjit::sweep {
namespace {

// A launch of several steps is reported with the most of each resource that any step uses.
void add_resources(Result& result, const KernelInfo& info, const Geometry& geometry) {
  if (result.fingerprint.empty()) {
    result.fingerprint = info.fingerprint;
    result.compiler = info.compiler_kind;
  }
  const Resources most = result.resources.value_or(Resources());
  result.resources = {
      std::max(most.registers, info.registers), std::max(most.stack_bytes, info.stack_bytes),
      std::max(most.spill_bytes, info.spill_bytes), std::max(most.shared_bytes, info.shared_bytes),
      std::max(most.dynamic_shared_bytes, static_cast<std::uint32_t>(std::clamp<std::int64_t>(
                                              geometry.shared_bytes, 0, UINT32_MAX)))};
}

std::optional<Error> find_refusal(const spec::Planning& planning, const CompileOutcome& outcome_of,
                                  const FindParameters& find_parameters,
                                  const spec::Configuration& configuration) {
  for (const LaunchPlan* plan : configuration.plans()) {
    try {
      for (std::size_t step = 0; step < plan->steps.size(); ++step) {
        const Code& code = plan->code_of(plan->steps[step]);
        if (code.compilation() != nullptr)
          require_launchable(planning, configuration, *plan, step, outcome_of(code),
                             find_parameters(code));
      }
    } catch (const Error& error) {
      if (plan == &configuration.launch) return error;
      if (plan == &configuration.check)
        return Error(ErrorCode::bad_reference, fmt::format("the check failed: {}", error.what()));
      return plan == &configuration.setup ? setup_error(error) : reference_error(error);
    }
  }
  return std::nullopt;
}

}  // namespace

Error setup_error(const Error& cause) {
  return {cause.code(), fmt::format("the set-up failed: {}", cause.what())};
}

Error reference_error(const Error& cause) {
  return {ErrorCode::bad_reference, fmt::format("the reference failed: {}", cause.what())};
}

Status status_for(ErrorCode code) {
  switch (code) {
    case ErrorCode::compile_error:
    case ErrorCode::compiler_crash:
      return Status::compile_error;
    case ErrorCode::fault:
    case ErrorCode::connection_lost:
      return Status::fault;
    case ErrorCode::timeout:
      return Status::timeout;
    case ErrorCode::unsupported:
    case ErrorCode::bad_reference:
      return Status::skipped;
    default:
      return Status::launch_error;
  }
}

Result blank_result(const spec::Configuration& configuration) {
  return {.kernel = configuration.kernel->name,
          .role = configuration.kernel->role,
          .params = configuration.params,
          .columns = configuration.columns,
          .ordinal = configuration.ordinal};
}

CompiledConfiguration compile_configuration(const spec::Planning& planning,
                                            const CompileOutcome& outcome_of,
                                            const FindParameters& find_parameters,
                                            const spec::Problem& problem,
                                            spec::Configuration configuration) {
  Result result = blank_result(configuration);
  const auto conclude = [&](Status status, std::string message,
                            std::string reference_failure = "") {
    result.status = status;
    result.message = std::move(message);
    return CompiledConfiguration{std::move(configuration), std::move(result),
                                 std::move(reference_failure)};
  };
  if (!configuration.failure.empty())
    return conclude(configuration.unsupported ? Status::skipped : Status::compile_error,
                    configuration.failure);

  for (LaunchPlan* plan : {&configuration.launch, &configuration.setup, &configuration.reference,
                           &configuration.check}) {
    for (const LaunchPlan::Step& step : plan->steps) {
      Code& code = plan->functions.at(step.function);
      const KernelInfo& info = outcome_of(code);
      if (info.error != ErrorCode::none) {
        if (status_for(code.as_failure(info.error)) != Status::compile_error)
          throw Error(info.error, info.log);
        if (plan == &configuration.launch || plan == &configuration.setup)
          return conclude(Status::compile_error, info.log);
        const std::string failure = plan == &configuration.check ? "the check does not compile"
                                                                 : "the reference does not compile";
        return conclude(Status::skipped, failure, fmt::format("{}: {}", failure, info.log));
      }
      if (const auto* call = code.get_if<LibraryCall>();
          call != nullptr && !is_built_in_library(call->library) && !is_file(call->library))
        return conclude(Status::launch_error,
                        fmt::format("cannot find the library {}", call->library));
      code.set_compiled(info);
      if (plan != &configuration.launch || code.compilation() == nullptr) continue;
      add_resources(result, info, step.geometry);
      if (auto broken = broken_limit(planning, problem, configuration, step, info))
        return conclude(Status::pruned, *broken);
      if (auto refusal = cooperative_refusal(planning, info, step.geometry))
        return conclude(Status::pruned, *refusal);
    }
  }
  configuration.is_own_reference = is_own_reference(planning.spec, configuration);
  const std::optional<Error> refusal =
      find_refusal(planning, outcome_of, find_parameters, configuration);
  if (!refusal) return conclude(Status::compiled, "");
  return conclude(status_for(refusal->code()), refusal->what(),
                  refusal->code() == ErrorCode::bad_reference ? refusal->what() : "");
}

CompiledConfiguration compile_configuration(const spec::Planning& planning,
                                            CompiledKernels& kernels, const spec::Problem& problem,
                                            spec::Configuration configuration) {
  return compile_configuration(
      planning, [&](const Code& code) -> const KernelInfo& { return kernels.outcome(code); },
      [&](const Code& code) { return kernels.parameters(code); }, problem,
      std::move(configuration));
}

}  // namespace kjit::sweep
