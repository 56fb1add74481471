#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <thread>

#include "base/fd.hpp"
#include "protocol/messages.hpp"

namespace kjit::device {

// A thread that reports when a worker's main thread hangs or crashes in a kernel. It sends the
// client the cause, with id 0, and ends the process. It also ends the process, silently, if the
// client disconnects. A process may have only one Watchdog.
class Watchdog {
 public:
  // The limit is for one launch. Timing an arm takes a few slow launches, or many quick ones.
  static constexpr int launches_per_arm = 3;

  explicit Watchdog(const Fd& client);
  ~Watchdog();
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  void set_timeout(std::chrono::milliseconds timeout) { timeout_ = timeout; }

  // Runs the user's code under the time limit.
  template <class Work>
  auto watch(Work work) {
    const Watch watch(*this, std::nullopt, 1);
    return work();
  }

  // The same for one arm of a timing request. Any failure is attributed to that arm.
  template <class Work>
  auto watch_arm(std::size_t arm, Work work, int launches = launches_per_arm) {
    const Watch watch(*this, arm, launches);
    try {
      return work();
    } catch (const Error& error) {
      throw Error(error.code(), error.what(), arm);
    }
  }

  [[noreturn]] void report_and_exit(const protocol::Failure& cause) const;

 private:
  struct Watch {
    Watch(Watchdog& watchdog, std::optional<std::size_t> arm, int launches);
    ~Watch();
    Watchdog& owner;
  };

  void monitor();

  const Fd& client_;
  Fd crash_receiver_;  // from the signal handler
  Fd crash_sender_;
  std::chrono::milliseconds timeout_ = std::chrono::seconds(60);
  std::mutex mutex_;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
  std::chrono::milliseconds limit_{};  // as a message states it
  std::int32_t arm_ = -1;
  std::thread thread_;
};

}  // namespace kjit::device
