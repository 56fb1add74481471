#include <algorithm>

#include "base/files.hpp"
#include "base/reject.hpp"
#include "base/text.hpp"
#include "sweep/export/header.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/output.hpp"
#include "tools/report/terminal.hpp"

namespace kjit::cli {

int run(const ExportCommand& command) {
  const sweep::SweepResult results = sweep::read_whole_results(command.file);
  require_apart(command.output, {command.file, results.job ? results.job->file : ""});
  if (results.is_void()) reject(command.file + " has no verdicts, because a control failed");
  const std::vector<sweep::Policy> policies = sweep::make_policies(results);
  if (policies.empty()) reject(command.file + " has no candidate that was timed");
  if (results.device.backend == Backend::host && !command.force) {
    reject(concat(command.file,
                  " holds CPU times from the host back end, which are no guide to a GPU; "
                  "--force exports them"));
  }

  write_output(command.output, sweep::render_header(results, policies));
  std::string summary;
  for (const sweep::Policy& policy : policies)
    summary += concat(policy.kernel, ": ", join(summarise(policy), "\n  "), "\n");
  for (const sweep::ProblemResult& problem : results.problems) {
    if (!problem.error.empty())
      summary += concat("Left out ", title_of(results, problem), ": ", problem.error, "\n");
  }
  std::fputs(printable(summary).c_str(), command.output == "-" ? stderr : stdout);
  return done;
}

}  // namespace kjit::cli
