#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "base/files.hpp"
#include "base/text.hpp"
#include "client/cli/commands.hpp"
#include "client/cli/output.hpp"
#include "client/report/ranking.hpp"
#include "client/sweep/names.hpp"

namespace kjit::cli {
namespace {

// Results are stored as they finish, so there is nothing to save here.
void on_interrupt(int signal) {
  constexpr std::string_view advice =
      "\nInterrupted. Run it again with --resume to do only what is left.\n";
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, advice.data(), advice.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void require_dimension(const sweep::SweepSpec& spec, const std::string& name) {
  std::vector<std::string> known;
  for (const sweep::ProblemDecl& problem : spec.problems) {
    for (const sweep::Definition& dimension : problem.dimensions) known.push_back(dimension.name);
  }
  if (std::find(known.begin(), known.end(), name) != known.end()) return;
  sweep::Location{"--pivot " + name}.fail(concat("there is no dimension '", name, "'"),
                                          did_you_mean(name, known));
}

sweep::SweepSpec load(const SweepCommand& command) {
  sweep::SweepSpec spec = sweep::parse_sweep(read_file(command.file), command.file);
  for (const std::string& assignment : command.overrides) sweep::apply_override(spec, assignment);
  sweep::check_names(spec);
  if (!command.layout.pivot.empty()) require_dimension(spec, command.layout.pivot);
  spec.seed = command.seed.value_or(spec.seed);
  spec.cache = command.cache.value_or(spec.cache);
  if (command.timeout_seconds)
    spec.timeout = std::chrono::milliseconds(std::llround(1e3 * *command.timeout_seconds));
  return spec;
}

}  // namespace

int run(const SweepCommand& command) {
  const Output output(command.json);
  const sweep::SweepSpec spec = load(command);
  if (!command.options.compile_only) std::signal(SIGINT, on_interrupt);
  Client client;
  const sweep::SweepResult result = [&] {
    TerminalObserver observer;
    return sweep::run_sweep(client, spec, command.options, observer);
  }();
  output.json(to_json(result));
  output.text(report::render_ranking(result, command.layout, report::Style(output.text_stream())));
  return result.succeeded() ? done : job_failed;
}

}  // namespace kjit::cli
