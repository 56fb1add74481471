#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>

#include "daemon/server/async.hpp"
#include "daemon/server/kernel_cache.hpp"

namespace kjit::server {

// Answers a request that hit a moment ago without the database, whose thread may be busy with
// another client's sweep. Each answer is held against the files again, as any hit is.
class RecentHits {
 public:
  RecentHits(asio::io_context& loop, const KernelCache& cache) : cache_(cache), lookout_(loop) {}

  Task<std::optional<KernelInfo>> find(cache::Fingerprint request, const Order& order);
  void remember(const cache::Fingerprint& request, const KernelCache::Lookup& hit);

  // What it has answered since the last call.
  KernelCache::Uses take_uses() { return std::exchange(uses_, {}); }

 private:
  struct Hit {
    KernelCache::Lookup lookup;
    Clock::time_point found = Clock::now();
    Pace pace{};
  };

  const KernelCache& cache_;
  std::map<cache::Fingerprint, std::shared_ptr<Hit>> hits_;
  KernelCache::Uses uses_;
  cache::FileObserver observer_;  // the lookout's
  Background lookout_;
};

}  // namespace kjit::server
