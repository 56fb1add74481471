#include "daemon/server/remote_cache.hpp"

#include "base/scope_exit.hpp"

namespace kjit::server {
namespace {

using namespace std::chrono_literals;

// The socket's timeout does not cover a slow DNS server, or a server that replies very slowly.
constexpr auto remote_job_limit = 3s;
constexpr auto remote_retry_period = 10s;

}  // namespace

struct RemoteCache::Attempt {
  asio::steady_timer wake;
  bool is_retry;
  std::optional<bool> succeeded{};
};

RemoteCache::RemoteCache(asio::io_context& loop, std::string_view url)
    : loop_(loop), thread_(loop) {
  try {
    store_.emplace(address_ = cache::RedisAddress::parse(url));
  } catch (const Error& error) {
    warning_ = fmt::format("KJIT_REMOTE_CACHE is not used: {}", error.what());
  }
}

Task<std::vector<cache::EntryBatch>> RemoteCache::fetch(std::vector<cache::Fingerprint> requests,
                                                        cache::Roots roots) {
  // Shared, because the job may still be running after this function gives up on it.
  const auto batches = std::make_shared<std::vector<cache::EntryBatch>>();
  Job job = [=](cache::RemoteStore& store) { *batches = store.fetch(requests, roots); };
  if (co_await try_job(std::move(job), false)) co_return std::move(*batches);
  co_return std::vector<cache::EntryBatch>();
}

Task<> RemoteCache::put(cache::EntryBatch batch) {
  Job job = [batch = std::move(batch)](cache::RemoteStore& store) { store.put(batch); };
  if (!address_.read_only) co_await try_job(std::move(job), true);
}

Task<bool> RemoteCache::try_job(Job job, bool writes) {
  const bool is_retry = state_ == State::unreachable || (writes && state_ == State::refuses_writes);
  if (!store_ || (is_retry && (Clock::now() < next_retry_ || !thread_.is_idle()))) co_return false;
  const auto attempt = std::make_shared<Attempt>(Attempt{asio::steady_timer(loop_), is_retry});
  start(loop_, run_attempt(attempt, std::move(job), writes));
  while (!is_retry && !attempt->succeeded && state_ != State::unreachable) {
    attempt->wake.expires_after(100ms);
    co_await attempt->wake.async_wait(with_error);
    if (Clock::now() > job_deadline_.load()) fail(State::unreachable, "it is too slow");
  }
  co_return attempt->succeeded.value_or(false);
}

Task<> RemoteCache::run_attempt(std::shared_ptr<Attempt> attempt, Job job, bool writes) {
  auto run = [&] {
    if (state_ == State::unreachable && !attempt->is_retry) return false;
    job_deadline_ = Clock::now() + remote_job_limit;
    const ScopeExit end([this] { job_deadline_ = Clock::time_point::max(); });
    job(store_.value());
    return Clock::now() < job_deadline_.load();
  };
  bool succeeded = false;
  try {
    succeeded = co_await thread_.run(run);
  } catch (const cache::RedisRefusal& refusal) {
    fail(writes && state_ != State::unreachable ? State::refuses_writes : State::unreachable,
         refusal.what());
  } catch (const std::exception& error) {
    fail(State::unreachable, error.what());
  }
  if (attempt->is_retry) next_retry_ = Clock::now() + remote_retry_period;
  if (attempt->is_retry && succeeded) {
    log::info("the remote cache at {} works again", address_.describe());
    state_ = State::healthy;
    warning_.clear();
  }
  attempt->succeeded = succeeded;
  attempt->wake.cancel();
}

// Probes the server during an outage, so that the first sweep after it already gets remote hits.
Task<> RemoteCache::await_recovery() {
  if (std::exchange(awaits_recovery_, true)) co_return;
  const Job probe = [](cache::RemoteStore& store) { store.fetch({cache::Fingerprint()}, {}); };
  for (asio::steady_timer timer(loop_); state_ == State::unreachable;) {
    timer.expires_after(1s);
    co_await timer.async_wait(with_error);
    co_await try_job(probe, false);
  }
  awaits_recovery_ = false;
}

void RemoteCache::fail(State state, const std::string& cause) {
  next_retry_ = Clock::now() + remote_retry_period;
  if (state_.exchange(state) == state) return;
  start(loop_, await_recovery());
  warning_ = fmt::format("the remote cache at {} {}: {}", address_.describe(),
                         state == State::unreachable ? "is not used" : "takes no more", cause);
  log::warn("{}", warning_);
}

}  // namespace kjit::server
