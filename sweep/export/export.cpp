#include "sweep/export/export.hpp"

#include <fmt/core.h>

#include "base/reject.hpp"
#include "base/text.hpp"
#include "sweep/export/header.hpp"

namespace kjit::sweep {

Export export_winners(const SweepResult& sweep, const std::string& name, bool force) {
  if (sweep.is_void()) reject("{} has no verdicts, because a control failed", name);
  const std::vector<Policy> policies = make_policies(sweep);
  if (policies.empty()) reject("{} has no candidate that was timed", name);
  if (sweep.device.backend == Backend::host && !force) {
    reject(
        "{} holds CPU times from the host back end, which are no guide to a GPU; --force exports "
        "them",
        name);
  }
  for (const Policy& policy : policies) {
    if (const std::string duty = describe_zeroing(policy); !duty.empty() && !force)
      reject("{} A bundle does that itself; --force exports a header all the same", duty);
  }

  std::string summary;
  for (const Policy& policy : policies)
    summary += fmt::format("{}: {}\n", policy.kernel, join(summarise(policy), "\n  "));
  for (const ProblemResult& problem : sweep.problems) {
    if (!problem.error.empty())
      summary += fmt::format("Left out {}: {}\n", title_of(sweep, problem), problem.error);
  }
  return {render_header(sweep, policies), summary};
}

}  // namespace kjit::sweep
