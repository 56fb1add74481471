#pragma once

#include <utility>  // Boost 1.81's awaitable.hpp uses std::exchange without it

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <exception>
#include <functional>
#include <optional>
#include <type_traits>

#include "daemon/server/log.hpp"

// The daemon runs as coroutines on one thread, so its state needs no locks. GCC 12 destroys some
// temporaries twice when they are created within a co_await expression, so put lambdas and
// aggregates in named variables first.
namespace kjit::server {

namespace asio = boost::asio;
using Clock = std::chrono::steady_clock;

template <class T = void>
using Task = asio::awaitable<T>;

// Awaits an operation and gives its error code, instead of throwing as use_awaitable does.
inline constexpr auto with_error = asio::as_tuple(asio::use_awaitable);

// `then` is called however the task ends.
inline void start(
    asio::io_context& loop, Task<> task, std::function<void()> then = [] {}) {
  asio::co_spawn(loop, std::move(task),
                 [then = std::move(then)](const std::exception_ptr& failure) {
                   then();
                   try {
                     if (failure) std::rethrow_exception(failure);
                   } catch (const std::exception& error) {
                     log::warn("a task failed: {}", error.what());
                   }
                 });
}

// Lets the event loop run other tasks in the middle of a long piece of work.
inline auto yield_to_loop(asio::io_context& loop) { return asio::post(loop, asio::use_awaitable); }

// Like a condition variable: `notify` wakes the coroutines that are waiting now, and each must
// check its condition again.
class Signal {
 public:
  explicit Signal(asio::io_context& loop) : timer_(loop, asio::steady_timer::time_point::max()) {}

  auto wait() { return timer_.async_wait(with_error); }
  void notify() { timer_.cancel(); }

 private:
  asio::steady_timer timer_;
};

// Remembers whether a recurring job ran very quickly within the last second. Such a job probably
// touches only memory, and so will not block the event loop.
class SpeedTracker {
 public:
  bool is_quick() const { return Clock::now() < quick_until_; }

  template <class Job>
  auto time(Job& job) {
    const Clock::time_point started = Clock::now();
    quick_until_ = {};
    auto result = job();
    if (Clock::now() - started < quick_limit) quick_until_ = started + valid_for;
    return result;
  }

 private:
  static constexpr std::chrono::microseconds quick_limit{100};
  static constexpr std::chrono::seconds valid_for{1};

  Clock::time_point quick_until_{};
};

// A thread for work that may block. Jobs run, and their callers resume, in order.
class BackgroundThread {
 public:
  explicit BackgroundThread(asio::io_context& loop) : loop_(loop) {}

  template <class Job>
  Task<std::invoke_result_t<Job&>> run(Job& job) {
    std::optional<std::invoke_result_t<Job&>> result;
    std::exception_ptr failure;
    const auto post_to_thread = [&](auto resume) {
      asio::post(thread_, [&, resume = std::move(resume)]() mutable {
        try {
          result.emplace(job());
        } catch (...) {
          failure = std::current_exception();
        }
        asio::post(loop_, std::move(resume));
      });
    };
    ++pending_jobs_;
    co_await asio::async_initiate<decltype(asio::use_awaitable), void()>(post_to_thread,
                                                                         asio::use_awaitable);
    --pending_jobs_;
    if (failure) std::rethrow_exception(failure);
    co_return std::move(*result);
  }

  // If the job was recently quick and the thread is idle, runs the job on the event loop. Switching
  // to the thread and back would cost more than the job.
  template <class Job>
  Task<std::invoke_result_t<Job&>> run(Job& job, SpeedTracker& speed) {
    auto timed = [&] { return speed.time(job); };
    if (is_idle() && speed.is_quick()) co_return timed();
    co_return co_await run(timed);
  }

  // For a job that throws nothing and that nobody waits for.
  template <class Job>
  void post(Job job) {
    ++pending_jobs_;
    asio::post(thread_, [this, job = std::move(job)]() mutable {
      job();
      asio::post(loop_, [this] { --pending_jobs_; });
    });
  }

  bool is_idle() const { return pending_jobs_ == 0; }

  void finish() { thread_.join(); }

 private:
  asio::io_context& loop_;
  asio::thread_pool thread_{1};
  std::size_t pending_jobs_ = 0;
};

}  // namespace kjit::server
