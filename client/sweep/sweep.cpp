#include "client/sweep/sweep.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "client/search/explorer.hpp"
#include "client/sweep/plan.hpp"
#include "client/sweep/problem_run.hpp"
#include "client/sweep/verdict.hpp"
#include "client/sweep/witnesses.hpp"

namespace kjit::sweep {
namespace {

Backend backend_of(Backend stated, const std::string& arch) {
  if (stated != Backend::automatic || arch.empty()) return stated;
  if (arch.starts_with("sm_") || arch.starts_with("compute_")) return Backend::cuda;
  return arch.starts_with("gfx") ? Backend::hip : Backend::host;
}

DeviceInfo find_device(Client& client, Backend backend, std::uint32_t index) {
  const DeviceList list = client.devices();
  for (const DeviceInfo& info : list.devices) {
    if ((backend == Backend::automatic || info.backend == backend) && info.index == index)
      return info;
  }
  if (backend == Backend::host) reject(concat("there is no host device ", index));
  reject(concat("there is no ", to_string(backend),
                " device to take the architecture from; give --arch, such as ",
                backend == Backend::hip ? "gfx942" : "sm_90a"));
}

// As much of a device as a plan depends on, without opening it. With --arch there need be none.
DeviceInfo intended_device(Client& client, const SweepOptions& options) {
  const Backend backend = backend_of(options.backend, options.arch);
  if (!options.arch.empty()) return {.backend = backend, .arch = options.arch};
  const DeviceInfo found = find_device(client, backend, options.device);
  return {.backend = found.backend, .arch = found.arch, .multiprocessors = found.multiprocessors};
}

Planning planning_for(const SweepSpec& spec, const DeviceInfo& device, Catalog& catalog) {
  return {spec, device.backend, [&catalog](const Code& code) { return catalog.constant(code); },
          device.arch, std::max(1U, device.multiprocessors)};
}

bool states_bytes(const std::vector<Problem>& problems) {
  return std::any_of(problems.begin(), problems.end(), [](const Problem& problem) {
    return std::any_of(problem.configurations.begin(), problem.configurations.end(),
                       [](const Configuration& configuration) { return configuration.bytes > 0; });
  });
}

// The usual cause is a parameter that was left out of `defines`.
void warn_of_twins(const Problem& problem, SweepResult& sweep) {
  std::map<std::string, const Configuration*> seen;
  for (const Configuration& configuration : problem.configurations) {
    if (configuration.steps.empty()) continue;
    std::string identity =
        configuration.kernel->name + describe(configuration.setup) + describe(configuration.steps);
    for (const auto& [name, buffer] : configuration.buffers) identity += describe(buffer);
    const auto [first, added] = seen.try_emplace(identity, &configuration);
    if (added) continue;
    sweep.warnings.push_back(concat(configuration.kernel->name, " is the same launch with ",
                                    describe(first->second->params), " as with ",
                                    describe(configuration.params),
                                    "; is a parameter missing from `entry` or `defines`?"));
    return;
  }
}

void time_oracles(const Problem& problem, Workspace& workspace, ProblemResult& outcome) {
  for (const auto& [kernel, index] : outcome.best_by_kernel)
    outcome.results[index].oracle_us = workspace.oracle_us(problem.configurations[index]);
  workspace.clear();
}

void warn_of_conditions(SweepResult& sweep) {
  std::uint32_t others = 0;
  std::uint32_t throttled = 0;
  for (const ProblemResult& problem : sweep.problems) {
    others = std::max(others, problem.conditions.other_processes);
    throttled += problem.conditions.throttled_rounds;
  }
  if (others > 0)
    sweep.warnings.push_back(concat("other processes (", others,
                                    ") hold the GPU, and any work of theirs disturbs these times"));
  if (throttled > 0)
    sweep.warnings.push_back(
        concat("the GPU was throttled in ", throttled, " of the final rounds"));
}

// Without a device it only compiles.
SweepResult run_on(Client& client, Device* device, const SweepSpec& spec,
                   const SweepOptions& options, Observer& observer) {
  const auto started = std::chrono::steady_clock::now();
  require_runnable(spec);
  const DaemonStatus daemon = client.status();
  SweepResult sweep{.name = spec.name,
                    .compile_only = options.compile_only,
                    .seed = spec.seed,
                    .cache = spec.cache,
                    .strategy = spec.search.strategy(),
                    .warnings = spec.warnings};
  if (device == nullptr) {
    sweep.device = intended_device(client, options);
  } else {
    sweep.device = device->info();
    if (!options.arch.empty()) sweep.device.arch = options.arch;
  }

  Catalog catalog(client, {sweep.device.backend, sweep.device.arch});
  const Planning planning = planning_for(spec, sweep.device, catalog);
  const AnnounceConstant announce = [&](const Code& code) { catalog.announce(code); };

  // All that can be planned is planned first, so that a mistake costs no time and no compiler
  // waits.
  const Budget budget = spec.search.budget();
  std::vector<Problem> problems = budget.is_limited()
                                      ? list_problems(planning, options.division)
                                      : plan_sweep(planning, announce, options.division);
  std::vector<std::vector<KernelSpace>> spaces(problems.size());
  std::size_t total = 0;
  for (std::size_t i = 0; i < problems.size(); ++i) {
    for (const Configuration& configuration : problems[i].configurations)
      catalog.announce(configuration);
    total += problems[i].configurations.size();
    if (budget.is_limited()) spaces[i] = spaces_of(planning, problems[i]);
    for (const KernelSpace& space : spaces[i]) total += Explorer::allowance(budget, *space.space);
  }
  const std::size_t batch =
      budget.is_limited() ? std::max<std::size_t>(daemon.compile_slots, replay_batch) : 0;

  Journal journal(client, catalog, spec, sweep.device);
  std::optional<Workspace> workspace;
  std::optional<Rig> rig;
  if (device != nullptr)
    rig.emplace(Rig{*device, workspace.emplace(client, *device, catalog, spec.timeout), journal,
                    options.resume});
  std::size_t finished = 0;
  for (std::size_t i = 0; i < problems.size(); ++i) {
    Problem& problem = problems[i];
    const auto notify = [&](std::string_view stage, std::size_t more) {
      observer.progress(stage, finished + more, total);
    };
    Explorer explorer(spec, spaces[i], problem, batch,
                      seconds_for_next(budget, started, problems.size() - i),
                      [&](const KernelSpace& space, const std::vector<Settings>& chosen) {
                        add_configurations(planning, space, chosen, announce, problem);
                      });
    sweep.problems.push_back(
        ProblemRun(planning, problem, catalog, rig, notify).run([&](const ProblemResult& so_far) {
          return explorer.extend(so_far);
        }));
    sweep.problems.back().space_size = explorer.space_size();
    if (options.time_oracles && workspace) time_oracles(problem, *workspace, sweep.problems.back());
    finished += problem.configurations.size();
  }

  try {
    if (device != nullptr && states_bytes(problems))
      sweep.measured_gb_per_s = device->measure_bandwidth();
  } catch (const Error& error) {
    sweep.warnings.push_back(concat("the peak bandwidth could not be measured: ", error.what()));
  }
  if (!problems.empty()) warn_of_twins(problems[0], sweep);
  flag_results(sweep);
  const bool is_void = sweep.is_void();
  for (std::size_t i = 0; i < problems.size(); ++i) {
    if (is_void) sweep.problems[i].withdraw_verdict();
    sweep.problems[i].winners = journal.winners_of(problems[i], sweep.problems[i]);
  }
  warn_of_conditions(sweep);

  const Catalog::Counts counts = catalog.counts();
  sweep.compiled = counts.compiled;
  sweep.cache_hits = counts.cache_hits;
  sweep.compiler = counts.compiler;
  sweep.warnings.insert(sweep.warnings.end(), counts.warnings.begin(), counts.warnings.end());
  if (options.division) sweep.witnesses = find_witnesses(planning, catalog);
  sweep.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
  if (device != nullptr && !options.division) journal.note_run(sweep);
  journal.flush();
  if (!journal.trouble().empty()) sweep.warnings.push_back(journal.trouble());
  for (const std::string& notice : client.status().notices) {
    if (std::ranges::count(daemon.notices, notice) == 0) sweep.warnings.push_back(notice);
  }
  return sweep;
}

}  // namespace

Device open_for(Client& client, const SweepOptions& options, Observer& observer) {
  Device device = client.open_device(backend_of(options.backend, options.arch), options.device);
  if (device.info().backend == Backend::host && !device.passed_over().empty()) {
    observer.note(
        "No GPU can be used, so this runs on the host back end, and its times are CPU times.");
    for (const auto& [backend, reason] : device.passed_over())
      observer.note(concat("  ", backend, ": ", reason));
  }
  return device;
}

Target choose_target(Client& client, Backend backend, const std::string& arch) {
  backend = backend_of(backend, arch);
  if (!arch.empty()) return {backend, arch};
  if (backend == Backend::host) return {backend};
  const DeviceInfo found = find_device(client, backend, 0);
  return {found.backend, found.arch};
}

std::vector<ProblemSurvey> dry_run(Client& client, const SweepSpec& spec,
                                   const SweepOptions& options) {
  const DeviceInfo device = intended_device(client, options);
  Catalog catalog(client, {device.backend, device.arch});
  const Planning planning = planning_for(spec, device, catalog);
  return survey_sweep(planning, [&](const Code& code) { catalog.announce(code); });
}

std::optional<std::string> kernel_changed_since(Client& client, const SweepSpec& spec,
                                                const SweepResult& shard) {
  Catalog catalog(client, {shard.device.backend, shard.device.arch});
  const Witnesses here = find_witnesses(planning_for(spec, shard.device, catalog), catalog);
  if (catalog.counts().compiler != shard.compiler) return std::nullopt;
  return differing_kernel(here, shard.witnesses);
}

SweepResult run_sweep(Client& client, const SweepSpec& spec, const SweepOptions& options,
                      Observer& observer) {
  if (options.compile_only) return run_on(client, nullptr, spec, options, observer);
  Device device = open_for(client, options, observer);
  return run_on(client, &device, spec, options, observer);
}

SweepResult run_sweep(Client& client, Device& device, const SweepSpec& spec,
                      const SweepOptions& options, Observer& observer) {
  return run_on(client, &device, spec, options, observer);
}

}  // namespace kjit::sweep
