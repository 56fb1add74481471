#include "daemon/server/recent_hits.hpp"

namespace kjit::server {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_recent_hits = 1024;
constexpr auto recent = 1min;  // an entry that is older may have been evicted

}  // namespace

Task<std::optional<KernelInfo>> RecentHits::find(cache::Fingerprint request,
                                                 const ResolvedRequest& resolved) {
  const auto known = hits_.find(request);
  if (known == hits_.end()) co_return std::nullopt;
  const std::shared_ptr<Hit> hit = known->second;
  if (hit->lookup.generation != cache_.generation() || Clock::now() - hit->found > recent)
    co_return std::nullopt;

  auto holds = [&] {
    return resolved.has_same_compiler() &&
           !hit->lookup.manifest->first_change(resolved.roots, observer_);
  };
  if (!co_await check_thread_.run(holds, hit->speed)) co_return std::nullopt;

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
