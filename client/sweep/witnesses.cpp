#include "client/sweep/witnesses.hpp"

#include "client/sweep/digest.hpp"
#include "client/sweep/plan.hpp"

namespace kjit::sweep {
namespace {

std::optional<Configuration> pick_witness(const Planning& planning, const KernelSpace& space,
                                          Problem problem) try {
  constexpr int max_tries = 16;  // a condition on its constants may remove a point
  std::mt19937_64 random;        // the same in every shard
  for (int i = 0; i < max_tries && space.space->size() > 0; ++i) {
    const std::optional<Point> point = space.space->sample(random);
    if (!point) break;
    add_configurations(
        planning, space, {space.space->params(*point)}, [](const Code& /*code*/) {}, problem);
    if (!problem.configurations.empty()) return std::move(problem.configurations[0]);
  }
  return std::nullopt;
} catch (const Error&) {  // which is for the shard that has this configuration to report
  return std::nullopt;
}

// Nothing where the files do not decide it, as with __TIME__ or a compiler that crashed.
std::optional<std::string> code_of(const Configuration& witness, Catalog& catalog) {
  std::string fingerprints;
  for (const Steps* steps : {&witness.setup, &witness.steps, &witness.reference}) {
    for (const StepRecipe& step : *steps) {
      if (!step.code.library.empty()) continue;
      const KernelInfo& info = catalog.kernel(step.code).outcome();
      if (info.fingerprint.empty() || info.warning.starts_with("not cached")) return std::nullopt;
      fingerprints += info.fingerprint;
    }
  }
  return digest(fingerprints);
}

}  // namespace

Witnesses find_witnesses(const Planning& planning, Catalog& catalog) {
  std::map<std::string, Configuration> chosen;
  for (const Problem& problem : list_problems(planning)) {
    for (const KernelSpace& space : spaces_of(planning, problem)) {
      if (chosen.contains(space.kernel->name)) continue;
      if (std::optional<Configuration> witness = pick_witness(planning, space, problem))
        catalog.announce(chosen[space.kernel->name] = std::move(*witness));
    }
    if (chosen.size() == planning.spec.kernels.size()) break;
  }
  Witnesses witnesses;
  for (const auto& [kernel, witness] : chosen) {
    if (std::optional<std::string> code = code_of(witness, catalog)) witnesses[kernel] = *code;
  }
  return witnesses;
}

std::optional<std::string> differing_kernel(const Witnesses& some, const Witnesses& others) {
  for (const auto& [kernel, code] : some) {
    if (const auto other = others.find(kernel); other != others.end() && other->second != code)
      return kernel;
  }
  return std::nullopt;
}

}  // namespace kjit::sweep
