#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "base/text.hpp"
#include "client/cli/commands.hpp"
#include "client/cli/output.hpp"
#include "client/report/ranking.hpp"
#include "client/search/replay.hpp"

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
  sweep::SweepSpec spec = sweep::load_sweep(command.file, command.overrides);
  if (command.strategy == sweep::Strategy::exhaustive)
    spec.search = {};  // a T1 file's budget goes too
  if (command.strategy) spec.search.stated_strategy = command.strategy;
  if (!command.budget.empty()) spec.search.stated_budget = sweep::parse_budget(command.budget);
  if (!command.layout.pivot.empty()) require_dimension(spec, command.layout.pivot);
  spec.seed = command.seed.value_or(spec.seed);
  spec.cache = command.cache.value_or(spec.cache);
  if (command.timeout_seconds)
    spec.timeout = std::chrono::milliseconds(std::llround(1e3 * *command.timeout_seconds));
  return spec;
}

sweep::SweepResult measure(const sweep::SweepSpec& spec, const sweep::SweepOptions& options) {
  require_runnable(spec);
  if (!options.compile_only) std::signal(SIGINT, on_interrupt);
  Client client;
  TerminalObserver observer;
  return sweep::run_sweep(client, spec, options, observer);
}

}  // namespace

int run(const SweepCommand& command) {
  const Output output(command.json);
  const sweep::SweepSpec spec = load(command);
  if (command.dry_run) {
    Client client;
    const std::vector<sweep::ProblemSurvey> survey = sweep::dry_run(client, spec, command.options);
    output.json(survey_to_json(survey));
    output.text(render_survey(survey));
    for (const std::string& warning : spec.warnings)
      output.text(report::printable(concat("Warning: ", warning, "\n")));
    return done;
  }
  const sweep::SweepResult result = command.replay.empty()
                                        ? measure(spec, command.options)
                                        : sweep::replay_sweep(spec, command.replay);
  output.json(to_json(result));
  output.text(report::render_ranking(result, command.layout, report::Style(output.text_stream())));
  return result.succeeded() ? done : job_failed;
}

}  // namespace kjit::cli
