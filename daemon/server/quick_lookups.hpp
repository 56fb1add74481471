#pragma once

#include <chrono>
#include <map>

#include "cache/fingerprint.hpp"

namespace kjit::server {

// Remembers the requests whose look-up was quick a moment ago. All that such a look-up touches is
// in memory, and doing it again on the loop costs less than waking the disk thread and being woken
// by it.
class QuickLookups {
 public:
  using Clock = std::chrono::steady_clock;

  bool contains(const cache::Fingerprint& request) const {
    const auto found = seen_.find(request);
    return found != seen_.end() && Clock::now() - found->second < std::chrono::seconds(1);
  }

  void note(const cache::Fingerprint& request, Clock::duration took) {
    if (seen_.size() >= max_requests) seen_.clear();
    if (took < std::chrono::microseconds(100)) {
      seen_[request] = Clock::now();
    } else {
      seen_.erase(request);
    }
  }

 private:
  static constexpr std::size_t max_requests = 64;

  std::map<cache::Fingerprint, Clock::time_point> seen_;
};

}  // namespace kjit::server
