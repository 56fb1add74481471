#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cache/remote_store.hpp"
#include "daemon/server/async.hpp"

namespace kjit::server {

inline constexpr std::string_view remote_cache_variable = "KJIT_REMOTE_CACHE=";

// The second level of the cache, on a thread of its own. Nothing here throws. After a failure
// nobody waits for the server again until it has answered a retry in the background.
class RemoteCache {
 public:
  RemoteCache(asio::io_context& loop, std::string_view url);

  Task<std::vector<cache::Parcel>> fetch(std::vector<cache::Fingerprint> requests,
                                         cache::Roots roots);
  Task<> put(cache::Parcel parcel);

  // Why compiles are not being shared, if they should be and are not.
  const std::string& trouble() const { return trouble_; }

 private:
  enum class State { sound, refuses_writes, unreachable };
  struct Attempt;
  using Job = std::function<void(cache::RemoteStore&)>;

  Task<bool> perform(Job job, bool writes);
  Task<> carry_out(std::shared_ptr<Attempt> attempt, Job job, bool writes);
  Task<> await_recovery();
  void fail(State state, const std::string& cause);

  asio::io_context& loop_;
  cache::RedisAddress address_;
  std::optional<cache::RemoteStore> store_;  // the thread's; absent where the URL is unusable
  std::atomic<State> state_ = State::sound;
  std::string trouble_;
  Clock::time_point next_retry_;
  bool awaits_recovery_ = false;
  std::atomic<Clock::time_point> job_deadline_ = Clock::time_point::max();
  Background thread_;
};

}  // namespace kjit::server
