#include "kjit/sweep.hpp"

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "spec/file/limits.hpp"
#include "spec/plan/keys.hpp"
#include "sweep/compile/compiled_kernels.hpp"
#include "sweep/compile/file_versions.hpp"
#include "sweep/run/device_choice.hpp"
#include "sweep/run/dry_run.hpp"
#include "sweep/run/replay.hpp"
#include "sweep/run/sweep_run.hpp"

namespace kjit::sweep {

std::string_view to_string(Stage stage) {
  return std::array<std::string_view, 3>{"compiling", "checking", "confirming"}.at(
      static_cast<std::size_t>(stage));
}

Sweep Sweep::file(const std::string& path, const SweepOptions& options) {
  return text(read_file(path, spec::max_sweep_file_bytes), path, options);
}

Sweep Sweep::text(std::string_view text, const std::string& path, const SweepOptions& options) {
  return Sweep(std::make_shared<const LoadedSweep>(
      LoadedSweep{{path, options}, std::string(text), load_spec(text, path, options)}));
}

Sweep Sweep::unprobed_and_unstored() const {
  const auto copy = std::make_shared<LoadedSweep>(*loaded_);
  copy->spec.has_probes = copy->spec.is_stored = false;
  return Sweep(copy);
}

const std::string& Sweep::name() const { return loaded_->spec.name; }

std::vector<std::string> Sweep::dimensions() const {
  std::vector<std::string> names;
  for (const spec::ProblemDecl& problem : loaded_->spec.problems) {
    for (const spec::Definition& dimension : problem.dimensions) {
      if (std::ranges::count(names, dimension.name) == 0) names.push_back(dimension.name);
    }
  }
  return names;
}

std::string digest_of_file(const std::string& path) { return version_of_file(path); }

FileDigests Sweep::files() const {
  const spec::SweepSpec& spec = loaded_->spec;
  FileDigests files{{resolve_path(current_directory(), spec.path), spec::digest(loaded_->text)}};
  for (const std::vector<std::string>& paths : {spec.included, sources_of(spec)}) {
    for (const std::string& path : paths) files.try_emplace(path, digest_of_file(path));
  }
  return files;
}

const std::vector<std::string>& Sweep::warnings() const { return loaded_->spec.warnings; }

SweepResult Sweep::run(const RunOptions& options) const { return run_sweep(*loaded_, options); }

SweepResult Sweep::run(Device& device, const RunOptions& options) const {
  return run_sweep(*loaded_, options, &device);
}

SweepResult Sweep::replay(const std::string& t4_path) const {
  return replay_sweep(loaded_->spec, t4_path, loaded_->job.options.start_from);
}

std::vector<ProblemCounts> Sweep::dry_run(std::uint32_t device) const {
  Client client;
  CompiledKernels kernels(client, intended_device(client, loaded_->job.options, device));
  return count_configurations(kernels.planning_for(loaded_->spec), kernels.announcer());
}

}  // namespace kjit::sweep
