#include <fmt/core.h>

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
    reject(
        "{} holds CPU times from the host back end, which are no guide to a GPU; --force exports "
        "them",
        command.file);
  }

  write_output(command.output, sweep::render_header(results, policies));
  std::string summary;
  for (const sweep::Policy& policy : policies)
    summary += fmt::format("{}: {}\n", policy.kernel, join(summarise(policy), "\n  "));
  for (const sweep::ProblemResult& problem : results.problems) {
    if (!problem.error.empty())
      summary += fmt::format("Left out {}: {}\n", title_of(results, problem), problem.error);
  }
  std::fputs(printable(summary).c_str(), command.output == "-" ? stderr : stdout);
  return done;
}

}  // namespace kjit::cli
