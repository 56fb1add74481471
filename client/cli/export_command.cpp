#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "client/cli/commands.hpp"
#include "client/cli/output.hpp"
#include "client/policy/header.hpp"
#include "client/report/terminal.hpp"

namespace kjit::cli {

int run(const ExportCommand& command) {
  const sweep::SweepResult results = sweep::read_results(command.file);
  if (real_path(command.output) == real_path(command.file))
    sweep::reject("the header would replace the results; give -o another path");
  if (results.is_void()) sweep::reject(command.file + " has no verdicts, because a control failed");
  if (results.origin)
    sweep::reject(command.file + " is one shard of a sweep; join the shards with kjit merge");
  if (std::ranges::any_of(results.problems, &sweep::ProblemResult::unconfirmed)) {
    sweep::reject(concat(command.file, " has unconfirmed problems; run kjit merge again, on a ",
                         "device of the model that the shards ran on"));
  }
  const std::vector<policy::Policy> policies = policy::make_policies(results);
  if (policies.empty()) sweep::reject(command.file + " has no candidate that was timed");
  if (results.device.backend == Backend::host && !command.force) {
    sweep::reject(concat(command.file,
                         " holds CPU times from the host back end, which are no guide to a GPU; "
                         "--force exports them"));
  }

  write_output(command.output, policy::render_header(results, policies));
  std::string summary;
  for (const policy::Policy& policy : policies)
    summary += concat(policy.kernel, ": ", join(summarise(policy), "\n  "), "\n");
  for (const sweep::ProblemResult& problem : results.problems) {
    if (!problem.error.empty())
      summary += concat("Left out ", describe(problem.values), ": ", problem.error, "\n");
  }
  std::fputs(report::printable(summary).c_str(), command.output == "-" ? stderr : stdout);
  return done;
}

}  // namespace kjit::cli
