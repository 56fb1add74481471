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

// The cache in Redis, which is accessed on a thread of its own. Nothing here throws. After a
// failure, requests stop waiting for the server until a retry in the background succeeds.
class RemoteCache {
 public:
  RemoteCache(asio::io_context& loop, std::string_view url);

  Task<std::vector<cache::EntryBatch>> fetch(std::vector<cache::Fingerprint> requests,
                                             cache::Roots roots);
  Task<> put(cache::EntryBatch batch);

  // Why the remote cache is not working. Empty if it works.
  const std::string& warning() const { return warning_; }

 private:
  enum class State { healthy, refuses_writes, unreachable };
  struct Attempt;
  using Job = std::function<void(cache::RemoteStore&)>;

  Task<bool> try_job(Job job, bool writes);
  Task<> run_attempt(std::shared_ptr<Attempt> attempt, Job job, bool writes);
  Task<> await_recovery();
  void fail(State state, const std::string& cause);

  asio::io_context& loop_;
  cache::RedisAddress address_;
  std::optional<cache::RemoteStore> store_;  // used on `thread_`; absent if the URL is invalid
  std::atomic<State> state_ = State::healthy;
  std::string warning_;
  Clock::time_point next_retry_;
  bool awaits_recovery_ = false;
  std::atomic<Clock::time_point> job_deadline_ = Clock::time_point::max();
  BackgroundThread thread_;
};

}  // namespace kjit::server
