#include "base/files.hpp"
#include "base/reject.hpp"
#include "sweep/results/results_json.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/output.hpp"
#include "tools/cluster/confirm.hpp"
#include "tools/cluster/merge.hpp"

namespace kjit::cli {

int run(const MergeCommand& command) {
  const Output output(command.output, command.files);
  std::vector<cluster::NamedResults> shards;
  shards.reserve(command.files.size());
  for (const std::string& file : command.files) shards.push_back({file, sweep::read_results(file)});
  std::optional<sweep::ShardOrigin> origin = shards.at(0).results.origin;
  require_apart(command.output, {command.sweep_file, origin ? origin->job.file : ""});
  sweep::SweepResult merged = cluster::merge(std::move(shards));
  if (command.no_confirm) {
    cluster::warn_of_unconfirmed(merged, "--no-confirm was given");
  } else {
    if (!command.sweep_file.empty()) origin.value().job.file = command.sweep_file;
    TerminalObserver observer;
    cluster::confirm(merged, origin.value(), command.device, observer);
  }
  output.results(
      report::render_ranking(merged, command.layout, report::Style(output.text_stream())),
      [&](const WritePiece& write) { write_json(merged, write); });
  return merged.succeeded() ? done : job_failed;
}

int run(const SlurmTaskCommand& command) {
  TerminalObserver observer;
  cluster::run_slurm_task({command.folder}, command.shards, command.role == "merge", observer);
  return done;
}

}  // namespace kjit::cli
