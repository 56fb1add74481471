#include "daemon/device/watchdog.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "protocol/channel.hpp"

namespace kjit::device {
namespace {

constexpr int patrol_ms = 25;

// The limit is for one launch. Timing an arm takes a few slow launches, or many quick ones.
constexpr int launches_allowed = 3;
constexpr std::chrono::milliseconds sampling_allowance{500};

struct Crash {
  int signal;
  void* address;
};

int alarm_socket = -1;

// Only a system call is safe here, so the watchdog's thread does the rest. If that cannot, because
// this thread holds a lock, the alarm ends the process.
void on_crash(int signal, siginfo_t* details, void* /*context*/) {
  const Crash crash{signal, details->si_addr};
  ::send(alarm_socket, &crash, sizeof crash, MSG_NOSIGNAL);
  ::alarm(2);
  while (true) ::pause();
}

std::string describe(const Crash& crash) {
  if (crash.signal == SIGSEGV || crash.signal == SIGBUS) {
    return fmt::format("an illegal or misaligned memory access at {}", crash.address);
  }
  return fmt::format("the kernel stopped: {}", ::strsignal(crash.signal));
}

}  // namespace

Watchdog::Watchdog(const Fd& client) : client_(client) {
  std::tie(alarms_, alarm_sender_) = socket_pair(SOCK_SEQPACKET);
  alarm_socket = alarm_sender_.get();
  struct sigaction action {};
  action.sa_sigaction = on_crash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT})
    ::sigaction(signal, &action, nullptr);
  thread_ = std::thread([this] { patrol(); });
}

Watchdog::~Watchdog() {
  alarm_sender_.reset();
  thread_.join();
}

Watchdog::Watch::Watch(Watchdog& watchdog, std::optional<std::size_t> arm) : owner(watchdog) {
  const std::lock_guard lock(owner.mutex_);
  owner.deadline_ = std::chrono::steady_clock::now() +
                    (arm ? launches_allowed * owner.timeout_ + sampling_allowance : owner.timeout_);
  owner.arm_ = arm ? static_cast<std::int32_t>(*arm) : -1;
}

Watchdog::Watch::~Watch() {
  const std::lock_guard lock(owner.mutex_);
  owner.deadline_.reset();
  owner.arm_ = -1;
}

void Watchdog::die(const protocol::Failure& cause) const {
  protocol::send_some(client_.get(), protocol::encode(0, cause));
  ::_exit(1);  // a driver's exit handlers would wait for the kernel
}

void Watchdog::patrol() {
  std::array<pollfd, 2> watched{{{alarms_.get(), POLLIN, 0}, {client_.get(), POLLRDHUP, 0}}};
  while (true) {
    ::poll(watched.data(), watched.size(), patrol_ms);
    if (watched[1].revents != 0) ::_exit(0);
    const std::lock_guard lock(mutex_);
    if (watched[0].revents != 0) {
      Crash crash{};
      if (::recv(alarms_.get(), &crash, sizeof crash, 0) <= 0) return;
      die({ErrorCode::fault, describe(crash), arm_});
    }
    if (deadline_ && std::chrono::steady_clock::now() > *deadline_) {
      const std::chrono::duration<double> limit = timeout_;
      die({ErrorCode::timeout, fmt::format("still running after {:g} s", limit.count()), arm_});
    }
  }
}

}  // namespace kjit::device
