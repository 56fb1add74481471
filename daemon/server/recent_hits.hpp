#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>

#include "daemon/server/async.hpp"
#include "daemon/server/kernel_cache.hpp"

namespace kjit::server {

// Answers repeats of recent cache hits from memory, because the database's thread may be busy with
// another client's sweep. The manifest is still checked against the files each time.
class RecentHits {
 public:
  RecentHits(asio::io_context& loop, const KernelCache& cache)
      : cache_(cache), check_thread_(loop) {}

  Task<std::optional<KernelInfo>> find(cache::Fingerprint request, const ResolvedRequest& resolved);
  void remember(const cache::Fingerprint& request, const KernelCache::Lookup& hit);

  // The hits that were answered since the last call.
  KernelCache::Uses take_uses() { return std::exchange(uses_, {}); }

 private:
  struct Hit {
    KernelCache::Lookup lookup;
    Clock::time_point found = Clock::now();
    SpeedTracker speed{};
  };

  const KernelCache& cache_;
  std::map<cache::Fingerprint, std::shared_ptr<Hit>> hits_;
  KernelCache::Uses uses_;
  cache::FileObserver observer_;  // used by one check at a time, through `check_thread_`
  BackgroundThread check_thread_;
};

}  // namespace kjit::server
