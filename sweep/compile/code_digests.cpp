#include "sweep/compile/code_digests.hpp"

#include "spec/plan/keys.hpp"
#include "spec/plan/plan.hpp"

namespace kjit::sweep {
namespace {

std::optional<spec::Configuration> pick_sample(const spec::Planning& planning,
                                               const spec::KernelSpace& space,
                                               spec::Problem problem) try {
  constexpr int max_tries = 16;  // a condition on its constants may remove a point
  std::mt19937_64 random;        // the same in every shard
  for (int i = 0; i < max_tries && space.space->size() > 0; ++i) {
    const std::optional<spec::Point> point = space.space->sample(random);
    if (!point) break;
    add_configurations(
        planning, space, {space.space->params(*point)}, [](const Code& /*code*/) {}, problem);
    if (!problem.configurations.empty()) return std::move(problem.configurations[0]);
  }
  return std::nullopt;
} catch (const Error&) {  // the shard that runs this configuration will report it
  return std::nullopt;
}

// Nothing where the binary depends on more than the files, as with __TIME__ or a compiler crash.
std::optional<std::string> digest_of(const spec::Configuration& sample, CompiledKernels& kernels) {
  std::string fingerprints;
  for (const LaunchPlan* plan : sample.plans()) {
    for (const Code& code : plan->functions) {
      if (code.compilation() == nullptr) continue;
      const KernelInfo& info = kernels.outcome(code);
      if (info.fingerprint.empty() || info.warning.starts_with("not cached")) return std::nullopt;
      fingerprints += info.fingerprint;
    }
  }
  return spec::digest(fingerprints);
}

}  // namespace

CodeDigests find_code_digests(const spec::Planning& planning, CompiledKernels& kernels) {
  std::map<std::string, spec::Configuration> chosen;
  for (const spec::Problem& problem : list_problems(planning)) {
    for (const spec::KernelSpace& space : spaces_of(planning, problem)) {
      if (chosen.contains(space.kernel->name)) continue;
      if (std::optional<spec::Configuration> sample = pick_sample(planning, space, problem))
        kernels.announce(chosen[space.kernel->name] = std::move(*sample));
    }
    if (chosen.size() == planning.spec.kernels.size()) break;
  }
  CodeDigests digests;
  for (const auto& [kernel, sample] : chosen) {
    if (std::optional<std::string> code = digest_of(sample, kernels)) digests[kernel] = *code;
  }
  return digests;
}

std::optional<std::string> differing_digest(const CodeDigests& some, const CodeDigests& others) {
  for (const auto& [name, contents] : some) {
    if (const auto other = others.find(name); other != others.end() && other->second != contents)
      return name;
  }
  return std::nullopt;
}

std::optional<std::string> kernel_changed_since(const spec::SweepSpec& spec,
                                                const SweepResult& shard) {
  Client client;
  CompiledKernels kernels(client, shard.device);
  const CodeDigests here = find_code_digests(kernels.planning_for(spec), kernels);
  if (kernels.totals().compiler != shard.compiler) return std::nullopt;
  return differing_digest(here, shard.code_digests);
}

}  // namespace kjit::sweep
