#include "op/winner_table.hpp"

#include <algorithm>

#include "op/nearest.hpp"
#include "spec/plan/keys.hpp"

namespace kjit::op {
namespace {

std::string key_in_any_order(spec::Settings settings) {
  std::ranges::sort(settings, {}, &spec::Setting::name);
  return key_of(settings);
}

}  // namespace

void Failures::add(const Trial& trial) {
  const Configuration configuration{trial.kernel, key_in_any_order(trial.params)};
  if (!trial.failed && !failed_.contains(configuration)) return;
  OnShape& known = failed_[configuration]
                       .try_emplace(key_in_any_order(trial.shape), OnShape{trial.shape})
                       .first->second;
  known.latest_failed = trial.failed;
  if (trial.failed) {
    known.failed_binaries.insert(trial.fingerprint);
  } else {
    known.failed_binaries.erase(trial.fingerprint);
  }
}

bool Failures::on_own_shape(const Winner& winner) const {
  const auto shapes = failed_.find({winner.kernel, key_in_any_order(winner.params)});
  if (shapes == failed_.end()) return false;
  const auto own = shapes->second.find(key_in_any_order(winner.shape));
  return own != shapes->second.end() &&
         own->second.failed_binaries.contains(winner.code.fingerprint);
}

// Any binary counts here, since a shape may have one of its own.
bool Failures::on_another_shape(const Winner& winner) const {
  const auto shapes = failed_.find({winner.kernel, key_in_any_order(winner.params)});
  return shapes != failed_.end() && std::ranges::any_of(shapes->second, [&](const auto& entry) {
           const OnShape& known = entry.second;
           return known.latest_failed && distance(winner.shape, known.shape) > 1;
         });
}

WinnerTable::WinnerTable(std::vector<Winner> winners, const Failures& failures)
    : winners_(std::move(winners)) {
  std::erase_if(winners_, [&](const Winner& winner) { return failures.on_own_shape(winner); });
  for (Winner& winner : winners_) {
    if (failures.on_another_shape(winner)) winner.serves_other_shapes = false;
  }
}

std::vector<const Winner*> WinnerTable::tuned_at(const spec::Settings& shape) const {
  std::vector<const Winner*> found;
  for (const Winner& winner : winners_) {
    if (is_same_shape(winner.shape, shape)) found.push_back(&winner);
  }
  return found;
}

}  // namespace kjit::op
