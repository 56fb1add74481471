#include "base/display.hpp"
#include "base/file_kind.hpp"
#include "base/reject.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/output.hpp"

namespace kjit::cli {

int run(const BundleCommand& command) {
  if (command.list) {
    for (const std::string& file : command.files)
      std::fputs(printable(sweep::describe_bundle(read_bundle_file(file), file, true)).c_str(),
                 stdout);
    return done;
  }
  if (command.output.empty()) reject("name the bundle with -o, or list one with --list");
  require_output(command.output, FileKind::bundle, command.files);
  std::vector<sweep::SweepResult> sweeps;
  sweeps.reserve(command.files.size());
  for (const std::string& file : command.files) sweeps.push_back(sweep::read_whole_results(file));
  const std::string bundle = sweep::make_bundle(sweeps, command.options);
  save_file(command.output, FileKind::bundle, bundle);
  std::string summary = sweep::describe_bundle(bundle, command.output, false);
  for (const sweep::SweepResult& results : sweeps) {
    for (const sweep::ProblemResult& problem : results.problems) {
      if (!problem.error.empty())
        summary += "Left out " + describe(problem.values) + ": " + problem.error + "\n";
    }
  }
  std::fputs(printable(summary).c_str(), stdout);
  return done;
}

}  // namespace kjit::cli
