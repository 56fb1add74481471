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

#include "daemon/log.hpp"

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
    ++awaited_;
    co_await asio::async_initiate<decltype(asio::use_awaitable), void()>(hand_over,
                                                                         asio::use_awaitable);
    --awaited_;
    if (failure) std::rethrow_exception(failure);
    co_return std::move(*result);
  }

  // For a job that throws nothing and that nobody waits for.
  template <class Job>
  void post(Job job) {
    asio::post(thread_, std::move(job));
  }

  // Whether no `run` is under way, so that the loop itself may touch what this thread owns.
  bool is_idle() const { return awaited_ == 0; }

  void finish() { thread_.join(); }

 private:
  asio::io_context& loop_;
  asio::thread_pool thread_{1};
  std::size_t awaited_ = 0;
};

}  // namespace kjit::server
