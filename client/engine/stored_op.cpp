// Client::op. It is here because it can run a sweep.
#include <algorithm>
#include <map>
#include <set>

#include "base/files.hpp"
#include "base/reject.hpp"
#include "base/text.hpp"
#include "client/engine/catalog_builder.hpp"
#include "client/engine/sweep_run.hpp"
#include "client/op/dispatcher.hpp"
#include "client/plan/keys.hpp"
#include "client/src/winner_record.hpp"

namespace kjit::sweep {
namespace {

std::vector<CompilerKind> compilers_of(const LaunchPlan& plan) {
  std::vector<CompilerKind> compilers(plan.functions.size());
  std::ranges::transform(plan.functions, compilers.begin(), &Code::compiled_by);
  return compilers;
}

RecordedWinner as_recorded(const detail::WinnerRecord& record) {
  dispatch::Winner winner{{}, record.subject.kernel, {}, record.time_us, record.checked};
  for (const std::string& dimension : split(record.subject.problem, ' ')) {
    const std::size_t equals = dimension.find('=');
    winner.shape.push_back(
        {dimension.substr(0, equals), read_literal(dimension.substr(equals + 1))});
  }
  for (const auto& [name, text] : record.params)
    winner.params.push_back({name, read_literal(text)});
  return {std::move(winner), record.launch_digest, compilers_of(record.setup),
          compilers_of(record.launch)};
}

class StoredWinners {
 public:
  StoredWinners(const std::string& file, OpOptions options)
      : sweep_(Sweep::file(resolve_path(current_directory(), file)).loaded()),
        options_(std::move(options)) {
    require_runnable(sweep_.spec);
    if (!options_.kernel.empty() &&
        std::ranges::count(sweep_.spec.kernels, options_.kernel, &KernelDecl::name) == 0)
      reject(concat(file, " has no kernel '", options_.kernel, "'"));
    devices_ = client_.devices().devices;
    if (options_.backend == Backend::automatic) options_.backend = devices_.at(0).backend;
  }

  Backend backend() const { return options_.backend; }

  // Winners in the file's own cache mode come first. Among equally near ones, the first is picked.
  std::vector<dispatch::Catalog> find(const DeviceInfo& current) {
    const DeviceInfo& device = as_listed(current);
    std::vector<CacheMode> modes{CacheMode::rotate, CacheMode::flush, CacheMode::warm};
    std::stable_partition(modes.begin(), modes.end(),
                          [&](CacheMode mode) { return mode == sweep_.spec.cache; });
    std::vector<RecordedWinner> winners;
    for (const CacheMode mode : modes) {
      const TunedQuery query{sweep_.spec.name, "", options_.kernel, mode, sweep_.spec.folder};
      for (const detail::WinnerRecord& record :
           detail::sound_winners(client_, device, query, [](const std::string&) { return true; })) {
        if (record.arch == device.arch && !record.launch_digest.empty())
          winners.push_back(as_recorded(record));
      }
    }
    std::stable_partition(winners.begin(), winners.end(),
                          [](const RecordedWinner& one) { return one.winner.checked; });
    distrust_failed(winners, device);
    return {build_catalog(client_, sweep_.spec, device, winners).catalog};
  }

  // Only the sweep's worker runs the candidates, on buffers of its own.
  void tune(const DeviceInfo& device, const Settings& shape) {
    LoadedSweep one = sweep_;
    one.job.options.backend = device.backend;
    one.spec.problems = {problem_like(shape)};
    const SweepResult result = run_sweep(one, {.device = device.index});
    const ProblemResult& problem = result.problems.at(0);
    if (result.succeeded()) return;
    std::string reason = problem.error + problem.control_failure;
    if (!problem.results.empty() && problem.control_failure.empty()) {
      const Result& first = problem.results[0];
      reason += concat("; the first is ", to_string(first.status), ": ", first.message);
    }
    reject(concat("nothing in ", sweep_.spec.name, " serves ", describe(shape), ": ", reason));
  }

 private:
  const DeviceInfo& as_listed(const DeviceInfo& current) const {
    for (const DeviceInfo& listed : devices_) {
      if (listed.backend == current.backend && listed.index == current.index) return listed;
    }
    throw Error(ErrorCode::unavailable, concat("kjitd does not see ", current.name));
  }

  // The dimensions go in the file's order, which is part of a stored winner's key.
  ProblemDecl problem_like(const Settings& shape) const {
    for (ProblemDecl problem : sweep_.spec.problems) {
      const auto is_given = [&](const Definition& dimension) {
        return find_value(shape, dimension.name) != nullptr;
      };
      if (problem.dimensions.size() != shape.size() ||
          !std::ranges::all_of(problem.dimensions, is_given))
        continue;
      for (Definition& dimension : problem.dimensions)
        dimension.value = {*find_value(shape, dimension.name), dimension.location};
      return {"", problem.dimensions};
    }
    reject(concat("the dimensions of ", sweep_.spec.name, " are ",
                  join(sweep_.spec.problems.at(0).dimensions, ", ",
                       [](const Definition& one) { return one.name; }),
                  ", but the shape is ", describe(shape)));
  }

  // Only the latest result on a shape counts, since an earlier failure may have been fixed.
  void distrust_failed(std::vector<RecordedWinner>& winners, const DeviceInfo& device) {
    std::map<std::tuple<std::string, std::string, std::string>, std::string> latest;
    for (const Measurement& row : client_.measurements({{}, sweep_.spec.name, device.name})) {
      if (row.status == "ok" || row.status == "wrong" || row.status == "fault")
        latest[{row.kernel, row.params, row.problem}] = row.status;
    }
    std::set<std::pair<std::string, std::string>> failed;
    for (const auto& [subject, status] : latest) {
      if (status != "ok") failed.emplace(std::get<0>(subject), std::get<1>(subject));
    }
    for (RecordedWinner& one : winners)
      one.winner.serves_other_shapes =
          !failed.contains({one.winner.kernel, key_of(one.winner.params)});
  }

  LoadedSweep sweep_;
  OpOptions options_;
  Client client_;
  std::vector<DeviceInfo> devices_;
};

}  // namespace
}  // namespace kjit::sweep

namespace kjit {

Op Client::op(const std::string& sweep_file, const OpOptions& options) {
  const auto stored = std::make_shared<sweep::StoredWinners>(sweep_file, options);
  return Op(std::make_shared<dispatch::Dispatcher>(dispatch::WinnerSource{
      sweep_file, stored->backend(), std::bind_front(&sweep::StoredWinners::find, stored),
      options.tuning, std::bind_front(&sweep::StoredWinners::tune, stored)}));
}

}  // namespace kjit
