#include "sweep/winners/stored_winners.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <thread>

#include "base/files.hpp"
#include "base/reject.hpp"
#include "client/targets.hpp"
#include "op/dispatcher.hpp"
#include "op/nearest.hpp"
#include "protocol/endpoint.hpp"
#include "spec/plan/keys.hpp"
#include "sweep/compile/progress.hpp"
#include "sweep/run/sweep_run.hpp"
#include "sweep/store/records.hpp"
#include "sweep/store/winner_record.hpp"
#include "sweep/winners/bundling.hpp"

namespace kjit::sweep {
namespace {

std::vector<CompilerKind> compilers_of(const LaunchPlan& plan) {
  std::vector<CompilerKind> compilers(plan.functions.size());
  std::ranges::transform(plan.functions, compilers.begin(), [](const Code& code) {
    return code.compilation() != nullptr ? code.compilation()->compiled_by
                                         : CompilerKind::automatic;
  });
  return compilers;
}

RecordedWinner as_recorded(const detail::WinnerRecord& record) {
  op::Winner winner{parse_shape(record.subject.problem),
                    record.subject.kernel,
                    {},
                    record.time_us,
                    record.checked};
  for (const auto& [name, text] : record.params)
    winner.params.push_back({name, spec::read_literal(text)});
  return {std::move(winner), record.launch_digest, compilers_of(record.setup),
          compilers_of(record.launch)};
}

}  // namespace

void StoredWinners::require_usable(const LoadedSweep& sweep, const Filter& filter) {
  require_runnable(sweep.spec);
  if (!filter.kernel.empty() &&
      std::ranges::count(sweep.spec.kernels, filter.kernel, &spec::KernelDecl::name) == 0)
    reject("{} has no kernel '{}'", sweep.job.file, filter.kernel);
}

StoredWinners::StoredWinners(LoadedSweep sweep, Filter filter)
    : sweep_(std::move(sweep)), filter_(std::move(filter)) {
  require_usable(sweep_, filter_);
}

// A process knows its GPU as the daemon does, but not its CPU's name.
DeviceInfo StoredWinners::as_stored(const DeviceInfo& device) {
  return device.backend == Backend::host ? client::find_device(client_, Backend::host, 0) : device;
}

// Winners in the file's own cache mode come first. Among equally near ones, the first is picked.
BuiltCatalog StoredWinners::build(const DeviceInfo& device, const Cancellation* cancellation) {
  std::vector<CacheMode> modes{CacheMode::rotate, CacheMode::flush, CacheMode::warm};
  std::stable_partition(modes.begin(), modes.end(),
                        [&](CacheMode mode) { return mode == sweep_.spec.cache; });
  std::vector<RecordedWinner> winners;
  for (const CacheMode mode : modes) {
    const TunedQuery query{sweep_.spec.name, "", filter_.kernel, mode, sweep_.spec.folder};
    for (const detail::WinnerRecord& record :
         detail::sound_winners(client_, device, query, [](const std::string&) { return true; })) {
      if (record.arch == device.arch && !record.launch_digest.empty() &&
          (record.checked || !filter_.only_checked))
        winners.push_back(as_recorded(record));
    }
  }
  std::stable_partition(winners.begin(), winners.end(),
                        [](const RecordedWinner& one) { return one.winner.checked; });
  distrust_failed(winners, device);
  return build_catalog(client_, sweep_.spec, device, winners, cancellation);
}

// Only the latest result on a shape counts, since an earlier failure may have been fixed. A shape
// that the winner could never serve, as with another type, does not count.
void StoredWinners::distrust_failed(std::vector<RecordedWinner>& winners,
                                    const DeviceInfo& device) {
  std::map<std::tuple<std::string, std::string, std::string>, std::string> latest;
  for (const Measurement& row : client_.measurements({{}, sweep_.spec.name, device.name})) {
    if (row.status == "ok" || row.status == "wrong" || row.status == "fault")
      latest[{row.kernel, row.params, row.problem}] = row.status;
  }
  for (const auto& [subject, status] : latest) {
    if (status == "ok") continue;
    const auto& [kernel, params, problem] = subject;
    for (RecordedWinner& one : winners) {
      op::Winner& winner = one.winner;
      if (winner.kernel == kernel && spec::key_of(winner.params) == params &&
          op::distance(winner.shape, parse_shape(problem)))
        winner.serves_other_shapes = false;
    }
  }
}

op::Catalog StoredWinners::find(const DeviceInfo& device, const Cancellation* cancellation) {
  return build(as_stored(device), cancellation).catalog;
}

// Each sweep has one byte of a lock file.
runtime::Owned StoredWinners::take_turn(const Cancellation* cancellation) const {
  const std::string path = protocol::Locations::from_environment().runtime_dir + "/tuning.lock";
  const auto file = std::make_shared<Fd>(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!*file) throw_errno("cannot open " + path);
  const off_t byte = std::stoll(
      spec::digest(sweep_.spec.name + real_path(sweep_.spec.folder)).substr(0, 15), nullptr, 16);
  const auto set_lock = [file, byte](short type) {
    struct flock range {
      .l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1, .l_pid = 0
    };
    return ::fcntl(file->get(), F_OFD_SETLK, &range) == 0;
  };
  while (!set_lock(F_WRLCK)) {
    if (errno != EAGAIN && errno != EACCES) throw_errno("cannot lock " + path);
    stop_if_cancelled(cancellation);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  // Closing the file would not do, since a child that was forked meanwhile has it open too.
  return {nullptr, [set_lock](void* /*nothing*/) { set_lock(F_UNLCK); }};
}

std::string StoredWinners::bundle(const DeviceInfo& device, bool force,
                                  const Cancellation* cancellation) {
  BuiltCatalog built = build(as_stored(device), cancellation);
  if (built.catalog.winners.empty())
    reject("{} has no winner on {} yet; tune it first", sweep_.spec.name,
           built.catalog.device.name);
  if (!force) require_fit_to_ship(built.catalog);
  return op::write_bundle({{make_bundle_part(
      client_, sweep_, std::move(built), "The loss on shapes that were not tuned is unknown.")}});
}

void require_winner(const SweepResult& result) {
  if (result.succeeded()) return;
  const ProblemResult& problem = result.problems.at(0);
  std::string message =
      fmt::format("nothing in {} serves {}: {}{}", result.name, describe(problem.values),
                  problem.error, problem.control_failure);
  if (problem.results.empty() || !problem.control_failure.empty()) reject(message);
  const Result& first = problem.results[0];
  throw Error(
      first.status == Status::compile_error ? ErrorCode::compile_error
                                            : ErrorCode::invalid_argument,
      fmt::format("{}; the first is {}: {}", message, to_string(first.status), first.message));
}

}  // namespace kjit::sweep

namespace kjit {

// It is here because it can run a sweep. Only that sweep's worker runs the candidates, on buffers
// of its own.
Op Client::op(const std::string& sweep_file, const OpOptions& options) {
  const sweep::Sweep file = sweep::Sweep::file(resolve_path(current_directory(), sweep_file));
  const auto stored = std::make_shared<sweep::StoredWinners>(
      file.loaded(), sweep::StoredWinners::Filter{options.kernel});
  const auto tune = [file](const DeviceInfo& device, const sweep::Settings& shape) {
    sweep::LoadedSweep one = file.loaded();
    one.job.options.backend = device.backend;
    set_only_problem(one.spec, shape);
    require_winner(run_sweep(one, {.device = device.index}));
  };
  return Op(std::make_shared<op::Dispatcher>(op::WinnerSource{
      sweep_file,
      options.backend == Backend::automatic ? stored->client().devices().devices.at(0).backend
                                            : options.backend,
      [stored](const DeviceInfo& device) { return std::vector{stored->find(device)}; },
      {options.tuning, [stored] { return stored->take_turn(); }, tune}}));
}

}  // namespace kjit
