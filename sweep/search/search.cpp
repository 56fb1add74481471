#include "sweep/search/search.hpp"

#include <algorithm>
#include <utility>

#include "spec/plan/keys.hpp"

namespace kjit::sweep {
namespace {

// The model scores every point of a space up to this size. For a larger space it scores a new
// sample each time, and the neighbours of the fastest configurations so far.
constexpr double max_whole_pool = 20'000;
constexpr std::size_t sampled_pool = 2000;
constexpr double max_draw_steps = 2e5;
constexpr std::size_t fastest_count = 8;

constexpr std::size_t random_start = 16;

}  // namespace

Search::Search(const spec::Space& space, Strategy strategy, std::uint64_t seed)
    : space_(space),
      strategy_(strategy),
      random_(seed),
      is_listed_(strategy == Strategy::exhaustive ||
                 (space.is_exact() && space.size() <= max_whole_pool)) {
  if (!is_listed_) return;
  for (spec::Point& point : space.list()) pool_.push_back({std::move(point)});
  if (strategy == Strategy::exhaustive) {
    std::reverse(pool_.begin(), pool_.end());
  } else {
    std::shuffle(pool_.begin(), pool_.end(), random_);
  }
}

bool Search::is_ready_to_guide() const {
  return strategy_ == Strategy::guided && seen_.size() >= random_start &&
         std::count_if(seen_.begin(), seen_.end(),
                       [](const Observation& one) { return one.time_us > 0; }) >= 2;
}

const Settings& Search::params_of(Candidate& candidate) const {
  if (candidate.params.empty()) candidate.params = space_.params(candidate.point);
  return candidate.params;
}

void Search::add_to_pool(const spec::Point& point) {
  if (pooled_or_proposed_.insert(point).second) pool_.push_back({point});
}

// Past `least`, it stops early where valid points take long to find.
void Search::draw(std::size_t least, std::size_t count) {
  double steps = 0;
  for (std::size_t tries = 0; pool_.size() < (steps < max_draw_steps ? count : least) &&
                              tries < 20 * count + 10 * proposed_.size();
       ++tries) {
    const std::optional<spec::Point> point = space_.sample(random_, steps);
    if (!point) return;
    add_to_pool(*point);
  }
}

void Search::add_neighbours_of_fastest() {
  std::multimap<double, const Observation*> ranked;
  for (const Observation& one : seen_) {
    if (one.time_us > 0) ranked.emplace(one.time_us, &one);
  }
  auto fastest = ranked.begin();
  for (std::size_t i = 0; i < fastest_count && fastest != ranked.end(); ++i, ++fastest) {
    for (const spec::Point& point :
         space_.neighbours(proposed_.at(spec::key_of(fastest->second->params))))
      add_to_pool(point);
  }
}

std::vector<std::size_t> Search::ask_model(std::size_t count) {
  if (!is_listed_) {
    draw(count, std::max(count, sampled_pool));
    add_neighbours_of_fastest();
  }
  std::vector<const Settings*> pool;
  pool.reserve(pool_.size());
  for (Candidate& candidate : pool_) pool.push_back(&params_of(candidate));
  return surrogate_.choose(seen_, pool, count);
}

std::vector<std::size_t> Search::pick_given(std::size_t count) {
  std::vector<std::size_t> picks;
  for (; picks.size() < count && !given_start_.empty(); given_start_.erase(given_start_.begin())) {
    if (!is_listed_) add_to_pool(given_start_.front());
    picks.push_back(std::ranges::find(pool_, given_start_.front(), &Candidate::point) -
                    pool_.begin());
  }
  return picks;
}

// A random draw, in which a configuration's chance is the square of its prior weight.
std::vector<std::size_t> Search::pick_start(std::size_t count) {
  if (!is_listed_) draw(count, std::max(count, sampled_pool));
  std::multimap<double, std::size_t> by_arrival;
  for (std::size_t i = 0; i < pool_.size(); ++i) {
    const double weight = prior_weight(params_of(pool_[i]));
    by_arrival.emplace(std::exponential_distribution(weight * weight)(random_), i);
  }
  std::vector<std::size_t> picks;
  for (auto next = by_arrival.begin(); next != by_arrival.end() && picks.size() < count; ++next)
    picks.push_back(next->second);
  return picks;
}

std::vector<Settings> Search::propose(std::size_t count) {
  std::vector<std::size_t> picks;
  if (!given_start_.empty()) {
    picks = pick_given(count);
  } else if (is_ready_to_guide()) {
    picks = ask_model(count);
  } else if (strategy_ == Strategy::guided) {
    picks = pick_start(count);
  } else {
    if (!is_listed_) draw(count, count);
    for (std::size_t i = 1; i <= std::min(count, pool_.size()); ++i)
      picks.push_back(pool_.size() - i);
  }
  std::vector<Settings> batch;
  for (const std::size_t pick : picks)
    proposed_[spec::key_of(batch.emplace_back(space_.params(pool_[pick].point)))] =
        pool_[pick].point;

  std::sort(picks.rbegin(), picks.rend());
  for (const std::size_t pick : picks)
    pool_.erase(pool_.begin() + static_cast<std::ptrdiff_t>(pick));
  if (!is_listed_) {
    for (const Candidate& passed_over : std::exchange(pool_, {}))
      pooled_or_proposed_.erase(passed_over.point);
  }
  return batch;
}

}  // namespace kjit::sweep
