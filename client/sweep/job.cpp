#include "client/sweep/job.hpp"

#include <cmath>

#include "base/files.hpp"
#include "base/text.hpp"
#include "client/sweep/digest.hpp"

namespace kjit::sweep {

SweepSpec load_job(const Job& job) {
  SweepSpec spec = load_sweep(job.file, job.overrides);
  if (job.strategy == Strategy::exhaustive) spec.search = {};  // a T1 file's budget goes too
  if (job.strategy) spec.search.stated_strategy = job.strategy;
  if (!job.budget.empty()) spec.search.stated_budget = parse_budget(job.budget);
  spec.seed = job.seed.value_or(spec.seed);
  spec.cache = job.cache.value_or(spec.cache);
  if (job.timeout_seconds)
    spec.timeout = std::chrono::milliseconds(std::llround(1e3 * *job.timeout_seconds));
  return spec;
}

std::string identity_of(const Job& job, const SweepSpec& spec) {
  std::string text =
      concat(digest(read_file(job.file)), join(job.overrides, "\n"), "\n", spec.seed, " ",
             spec.timeout.count(), " ", to_string(spec.cache), " ",
             to_string(spec.search.strategy()), " ", job.budget, " ", job.compile_only);
  const auto add_sources = [&](const std::vector<StepDecl>& steps) {
    for (const StepDecl& step : steps) {
      if (is_file(step.program.source)) text += digest(read_file(step.program.source));
    }
  };
  for (const KernelDecl& kernel : spec.kernels) {
    add_sources(kernel.steps);
    add_sources(kernel.setup);
    if (kernel.reference) add_sources(kernel.reference->steps);
  }
  for (const std::string& included : spec.included) text += digest(read_file(included));
  return digest(text);
}

}  // namespace kjit::sweep
