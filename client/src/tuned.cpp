#include "kjit/tuned.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "client/src/winner.hpp"
#include "kjit/client.hpp"

namespace kjit {
namespace {

std::vector<std::string> dimensions_of(const std::string& problem) {
  std::vector<std::string> dimensions = split(replace_all(problem, ",", " "), ' ');
  std::sort(dimensions.begin(), dimensions.end());
  return dimensions;
}

struct StoredWinner {
  Measurement latest;  // of its configuration, which later sweeps may have measured again
  detail::Winner winner;
};

// Fastest first.
std::vector<StoredWinner> stored_winners(Client& client, const DeviceInfo& device,
                                         const TunedQuery& query) {
  std::vector<StoredWinner> found;
  bool unranked = false;
  for (const Measurement& row : client.measurements(
           {{}, query.job, device.name, "", query.kernel, detail::Winner::status})) {
    if (dimensions_of(row.problem) != dimensions_of(query.problem)) continue;
    detail::Winner winner = detail::winner_from_details(row.details);
    if (winner.cache != to_string(query.cache)) continue;
    if (query.kernel.empty() && !winner.overall) {
      unranked = true;
      continue;
    }
    std::vector<Measurement> latest = client.measurements({{winner.key}});
    if (latest.empty() || latest[0].status != "ok") continue;
    latest[0].kernel = row.kernel;
    found.push_back({std::move(latest[0]), std::move(winner)});
  }
  if (found.empty() && unranked) {
    throw Error(ErrorCode::invalid_argument, concat("no kernel of ", query.job, " is best for ",
                                                    query.problem, "; name the one that you want"));
  }
  std::stable_sort(found.begin(), found.end(), [](const StoredWinner& a, const StoredWinner& b) {
    return a.latest.time_us < b.latest.time_us;
  });
  return found;
}

// False where a source has gone, or no longer gives the binary that was measured.
bool compile_again(Client& client, const Target& target,
                   const std::vector<detail::Winner::Step>& recipes,
                   std::vector<Tuned::Step>& steps) {
  for (const detail::Winner::Step& recipe : recipes) {
    if (!recipe.library.empty()) {
      steps.push_back({Kernel::library(recipe.library, recipe.variant.entry), recipe.geometry});
      continue;
    }
    if (!is_file(recipe.source)) return false;
    const Kernel kernel =
        client.compile_all(Source::file(recipe.source), {recipe.variant}, target,
                           {.include_dirs = recipe.include_dirs, .flags = recipe.flags})[0];
    if (kernel.outcome().fingerprint != recipe.fingerprint) return false;
    steps.push_back({kernel, recipe.geometry});
  }
  return true;
}

}  // namespace

const std::string& Tuned::param(const std::string& name) const {
  for (const NamedValue& one : params) {
    if (one.name == name) return one.value;
  }
  throw Error(ErrorCode::invalid_argument, concat(kernel, " has no parameter '", name, "'"));
}

std::optional<Tuned> Client::best(const DeviceInfo& device, const TunedQuery& query) {
  if (query.job.empty())
    throw Error(ErrorCode::invalid_argument, "name the sweep to take the best from");
  const std::vector<StoredWinner> found = stored_winners(*this, device, query);
  for (const auto& [latest, winner] : found) {
    Tuned tuned{latest.kernel, winner.params, latest.time_us, winner.checked};
    const Target target{device.backend, winner.arch};
    if (compile_again(*this, target, winner.setup, tuned.setup) &&
        compile_again(*this, target, winner.steps, tuned.steps))
      return tuned;
  }
  if (found.empty()) return std::nullopt;
  throw Error(ErrorCode::invalid_argument,
              concat("the source or the compiler has changed since ", query.job, " was tuned for ",
                     query.problem, "; run the sweep again"));
}

}  // namespace kjit
