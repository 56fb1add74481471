#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/files.hpp"
#include "base/text.hpp"
#include "client/cli/commands.hpp"
#include "client/cli/output.hpp"
#include "client/cluster/devices.hpp"
#include "client/report/ranking.hpp"
#include "client/search/replay.hpp"
#include "client/sweep/history.hpp"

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

sweep::SweepResult submit(const SweepCommand& command, const sweep::SweepSpec& spec,
                          sweep::Observer& observer) {
  cluster::SlurmOptions options = command.slurm;
  options.resume = command.resume;
  const std::string name = file_name(command.job.file);
  if (options.folder.empty()) options.folder = name.substr(0, name.rfind('.')) + ".slurm";
  sweep::SweepResult results = run_on_slurm(command.job, spec, options, observer);
  Client client;
  store_run(client, results);
  return results;
}

sweep::SweepResult measure(const SweepCommand& command, const sweep::SweepSpec& spec,
                           const sweep::SweepOptions& options) {
  require_runnable(spec);
  const sweep::Shard shard =
      command.shard.empty() ? sweep::Shard() : sweep::parse_shard(command.shard);
  if (!options.compile_only || command.slurm.shards > 0) std::signal(SIGINT, on_interrupt);
  TerminalObserver observer;
  if (command.slurm.shards > 0) return submit(command, spec, observer);
  Client client;
  if (!command.shard.empty())
    return cluster::run_shard(client, command.job, spec, shard, options, observer);
  if (!command.devices.empty())
    return cluster::run_on_all_devices(client, command.job, spec, options, observer);
  return run_sweep(client, spec, options, observer);
}

}  // namespace

int run(const SweepCommand& command) {
  const Output output(command.json);
  const sweep::SweepSpec spec = load_job(command.job);
  if (!command.layout.pivot.empty()) require_dimension(spec, command.layout.pivot);
  const sweep::SweepOptions options =
      cluster::options_for(command.job, command.device, command.resume);
  if (command.dry_run) {
    Client client;
    const std::vector<sweep::ProblemSurvey> survey = sweep::dry_run(client, spec, options);
    output.json(survey_to_json(survey));
    output.text(render_survey(survey));
    for (const std::string& warning : spec.warnings)
      output.text(report::printable(concat("Warning: ", warning, "\n")));
    return done;
  }
  const sweep::SweepResult result = command.replay.empty()
                                        ? measure(command, spec, options)
                                        : sweep::replay_sweep(spec, command.replay);
  output.json(to_json(result));
  output.text(report::render_ranking(result, command.layout, report::Style(output.text_stream())));
  return result.succeeded() ? done : job_failed;
}

}  // namespace kjit::cli
