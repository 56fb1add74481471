#include "sweep/store/record_keys.hpp"

#include <fmt/core.h>

#include <random>

#include "base/files.hpp"
#include "base/text.hpp"
#include "spec/plan/keys.hpp"

namespace kjit::sweep {
namespace {

// Compiled code is named by its fingerprint and not by its path, so a project can be moved.
std::string compiled_plan_key(const spec::Configuration& configuration, const LaunchPlan& plan) {
  return join(plan.steps, "", [&](const LaunchPlan::Step& step) {
    const Code& code = plan.code_of(step);
    const Compilation* compiled = code.compilation();
    return (compiled != nullptr ? compiled->fingerprint : spec::key_of(code)) +
           step_key(configuration, plan, step);
  });
}

}  // namespace

// Reading a large tensor would take longer than timing it again, so its results are never resumed.
std::string ResultKeys::digest_of(const spec::Data& data) {
  if (!data) return "";
  const auto [known, added] = data_digests_.try_emplace(data);
  if (added)
    known->second = data->is_in_place() && data->size() >= spec::Contents::large_bytes
                        ? std::to_string(std::random_device()())
                        : spec::digest(data->bytes());
  return known->second;
}

std::string ResultKeys::key_for(const spec::Configuration& configuration) {
  std::string text = fmt::format(
      "{} {} {} {} {} {} {} {} setup {} launch {} reference {}", method_, device_.name,
      device_.uuid, device_.driver, device_.multiprocessors, to_string(cache_), configuration.bytes,
      configuration.flops, compiled_plan_key(configuration, configuration.setup),
      compiled_plan_key(configuration, configuration.launch),
      compiled_plan_key(configuration, configuration.reference));
  for (const auto& [name, buffer] : configuration.buffers)
    text += spec::key_of(spec::PlannedBuffer{buffer.spec,
                                             files_.digest_of_tensor(buffer.file),
                                             buffer.pointers,
                                             buffer.data,
                                             {},
                                             buffer.generator});
  for (const auto& [name, output] : configuration.compared)
    text += fmt::format("{} {} {}{};", name, spec::key_of(output.tolerance),
                        files_.digest_of_tensor(output.file), spec::key_of(output.generator));
  for (const auto& [name, buffer] : configuration.buffers) text += digest_of(buffer.data);
  for (const auto& [name, output] : configuration.compared) text += digest_of(output.data);
  text += compiled_plan_key(configuration, configuration.check) +
          configuration.kernel->functions.identity;
  for (const spec::NameUse& output : configuration.kernel->must_differ)
    text += fmt::format(" differs {}", output.name);
  return spec::digest(text);
}

std::string verdict_key(const std::vector<std::string>& result_keys, const ProblemResult& problem) {
  std::string text = fmt::format("verdict {} {} {}", problem.name, spec::key_of(problem.values),
                                 join(result_keys, ","));
  for (const Result& result : problem.results) {
    text += fmt::format(" {} {} {} {}", result.kernel, to_string(result.role),
                        spec::key_of(result.params), to_string(result.status));
  }
  return spec::digest(text);
}

std::string job_identity(const LoadedSweep& sweep) {
  const SweepOptions& options = sweep.job.options;
  const spec::SweepSpec& spec = sweep.spec;
  std::string text = fmt::format(
      "{}{}\n{} {} {} {} {} {:d}{}", spec::digest(sweep.text), join(options.overrides, "\n"),
      spec.seed, spec.timeout.count(), to_string(spec.cache), to_string(spec.search.strategy()),
      options.budget, options.compile_only, options.sanitize ? " sanitize" : "");
  if (options.compiler != CompilerKind::automatic) text += to_string(options.compiler);
  if (options.objective != Objective::time) text += to_string(options.objective);
  text += join(options.kernels, "\n");
  for (const std::string& start : options.start_from)
    text += start != stored_history && is_file(start) ? spec::file_digest(start) : start;
  for (const std::string& source : sources_of(spec)) {
    if (is_file(source)) text += spec::digest(read_file(source));
  }
  for (const std::string& included : spec.included) text += spec::digest(read_file(included));
  return spec::digest(text);
}

}  // namespace kjit::sweep
