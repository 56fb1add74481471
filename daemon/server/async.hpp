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

// The daemon is coroutines on one thread, so its state needs no locks. GCC 12 destroys some
// temporaries twice when they are made within a co_await expression: name lambdas and aggregates
// first.
namespace kjit::server {

namespace asio = boost::asio;
using Clock = std::chrono::steady_clock;

template <class T = void>
using Task = asio::awaitable<T>;

// Awaits an operation and gives its error code, where use_awaitable would throw.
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

// Within a long piece of work, lets the loop attend to whatever else has come.
inline auto give_way(asio::io_context& loop) { return asio::post(loop, asio::use_awaitable); }

// Wakes the coroutines that are waiting now. They must check again what they wait for.
class Signal {
 public:
  explicit Signal(asio::io_context& loop) : timer_(loop, asio::steady_timer::time_point::max()) {}

  auto wait() { return timer_.async_wait(with_error); }
  void notify() { timer_.cancel(); }

 private:
  asio::steady_timer timer_;
};

// How a recurring job went the last time. One that was very quick a moment ago touches only memory.
class Pace {
 public:
  bool is_quick() const { return Clock::now() < quick_until_; }

  template <class Job>
  auto time(Job& job) {
    const Clock::time_point started = Clock::now();
    quick_until_ = {};
    auto result = job();
    if (Clock::now() - started < quick) quick_until_ = started + moment;
    return result;
  }

 private:
  static constexpr std::chrono::microseconds quick{100};
  static constexpr std::chrono::seconds moment{1};

  Clock::time_point quick_until_{};
};

// A thread for work that may block. Jobs run, and their callers resume, in order.
class Background {
 public:
  explicit Background(asio::io_context& loop) : loop_(loop) {}

  template <class Job>
  Task<std::invoke_result_t<Job&>> run(Job& job) {
    std::optional<std::invoke_result_t<Job&>> result;
    std::exception_ptr failure;
    const auto hand_over = [&](auto resume) {
      asio::post(thread_, [&, resume = std::move(resume)]() mutable {
        try {
          result.emplace(job());
        } catch (...) {
          failure = std::current_exception();
        }
        asio::post(loop_, std::move(resume));
      });
    };
    ++under_way_;
    co_await asio::async_initiate<decltype(asio::use_awaitable), void()>(hand_over,
                                                                         asio::use_awaitable);
    --under_way_;
    if (failure) std::rethrow_exception(failure);
    co_return std::move(*result);
  }

  // While the job is quick and the thread idle, the loop does it itself. That costs less than
  // waking the thread and being woken by it.
  template <class Job>
  Task<std::invoke_result_t<Job&>> run(Job& job, Pace& pace) {
    auto timed = [&] { return pace.time(job); };
    if (is_idle() && pace.is_quick()) co_return timed();
    co_return co_await run(timed);
  }

  // For a job that throws nothing and that nobody waits for.
  template <class Job>
  void post(Job job) {
    ++under_way_;
    asio::post(thread_, [this, job = std::move(job)]() mutable {
      job();
      asio::post(loop_, [this] { --under_way_; });
    });
  }

  bool is_idle() const { return under_way_ == 0; }

  void finish() { thread_.join(); }

 private:
  asio::io_context& loop_;
  asio::thread_pool thread_{1};
  std::size_t under_way_ = 0;
};

}  // namespace kjit::server
