#include "daemon/server/recent_hits.hpp"

namespace kjit::server {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_recent_hits = 1024;
constexpr auto recent = 1min;  // an entry that is older may have been evicted

// A look at the files that was this quick a moment ago touches only memory. The loop repeats it
// itself, which costs less than waking a thread and being woken by it.
constexpr auto quick = 100us;
constexpr auto moment = 1s;

}  // namespace

Task<std::optional<KernelInfo>> RecentHits::find(cache::Fingerprint request, const Order& order) {
  const auto known = hits_.find(request);
  if (known == hits_.end()) co_return std::nullopt;
  const std::shared_ptr<Hit> hit = known->second;
  const Clock::time_point now = Clock::now();
  if (hit->lookup.generation != cache_.generation() || now - hit->found > recent)
    co_return std::nullopt;

  Clock::duration took{};
  auto look = [&] {
    const Clock::time_point started = Clock::now();
    const bool holds =
        order.has_same_compiler() && !hit->lookup.manifest->first_change(order.roots, observer_);
    took = Clock::now() - started;
    return holds;
  };
  bool holds = false;
  if (now < hit->quick_until && lookout_.is_idle()) {
    holds = look();
  } else {
    holds = co_await lookout_.run(look);
  }
  hit->quick_until = took < quick ? now + moment : now;
  if (!holds) co_return std::nullopt;

  const KernelInfo& info = hit->lookup.hit.value().info;
  KernelCache::Use& use = uses_[info.fingerprint];
  use = {info.compile_time, use.times + 1};
  co_return info;
}

void RecentHits::remember(const cache::Fingerprint& request, const KernelCache::Lookup& hit) {
  if (hits_.size() >= max_recent_hits) hits_.clear();
  hits_[request] = std::make_shared<Hit>(Hit{hit});
}

}  // namespace kjit::server
