#include "daemon/device/watchdog.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "base/files.hpp"
#include "base/text.hpp"
#include "protocol/channel.hpp"

namespace kjit::device {
namespace {

using namespace std::chrono_literals;

constexpr int poll_interval_ms = 25;

constexpr std::chrono::milliseconds sampling_allowance{500};

struct Crash {
  int signal;
  void* address;
};

int crash_socket = -1;

// Only system calls are safe in a signal handler, so the watchdog's thread reports the crash. If it
// cannot, because the crashed thread holds a lock, SIGALRM ends the process.
void on_crash(int signal, siginfo_t* details, void* /*context*/) {
  const Crash crash{signal, details->si_addr};
  ::send(crash_socket, &crash, sizeof crash, MSG_NOSIGNAL);
  ::alarm(2);
  while (true) ::pause();
}

std::string describe(const Crash& crash) {
  if (crash.signal == SIGSEGV || crash.signal == SIGBUS) {
    return fmt::format("an illegal or misaligned memory access at {}", crash.address);
  }
  // These come from the alignment checks in host kernels, on x86 and on ARM.
  if (crash.signal == SIGILL || crash.signal == SIGTRAP)
    return "a misaligned memory access, such as to a float4 that is not on a 16-byte boundary; or "
           "a write past a __shared__ array";
  return fmt::format("the kernel stopped: {}", ::strsignal(crash.signal));
}

// The C and C++ libraries, a callable's LLVM, the GPU's runtime and the emulator print what went
// wrong on standard error, which for a worker is a file of its own.
std::string printed_cause() {
  constexpr const char* errors = "/proc/self/fd/2";
  std::fflush(stderr);
  for (const std::string& line : split(is_file(errors) ? read_file(errors) : "", '\n')) {
    if (line.starts_with("  what():  ")) return "std::terminate was called: " + line.substr(2);
    if (contains(lowercase(line), "assertion `") || line.starts_with("LLVM ERROR: ") ||
        line.starts_with("Memory access fault by GPU") || line.starts_with("emulated GPU: "))
      return line.starts_with("kjitd: ") ? line.substr(line.find(' ') + 1) : line;
  }
  return "";
}

}  // namespace

Watchdog::Watchdog(const Fd& client) : client_(client) {
  std::tie(crash_receiver_, crash_sender_) = socket_pair(SOCK_SEQPACKET);
  crash_socket = crash_sender_.get();
  struct sigaction action {};
  action.sa_sigaction = on_crash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT})
    ::sigaction(signal, &action, nullptr);
  thread_ = std::thread([this] { monitor(); });
}

Watchdog::~Watchdog() {
  crash_sender_.reset();
  thread_.join();
}

Watchdog::Watch::Watch(Watchdog& watchdog, std::optional<std::size_t> arm, int launches)
    : owner(watchdog) {
  const std::lock_guard lock(owner.mutex_);
  owner.limit_ = launches > launches_per_arm ? launches * owner.timeout_ : owner.timeout_;
  owner.deadline_ = std::chrono::steady_clock::now() + launches * owner.timeout_ +
                    (arm ? sampling_allowance : 0ms);
  owner.arm_ = arm ? static_cast<std::int32_t>(*arm) : -1;
}

Watchdog::Watch::~Watch() {
  const std::lock_guard lock(owner.mutex_);
  owner.deadline_.reset();
  owner.arm_ = -1;
}

void Watchdog::report_and_exit(const protocol::Failure& cause) const {
  protocol::Failure told = cause;
  if (const std::string printed = cause.code == ErrorCode::fault ? printed_cause() : "";
      !printed.empty())
    told.message = printed;
  protocol::send_some(client_.get(), protocol::encode(0, told));
  ::_exit(1);  // a driver's exit handlers would wait for the kernel
}

void Watchdog::monitor() {
  std::array<pollfd, 2> watched{
      {{crash_receiver_.get(), POLLIN, 0}, {client_.get(), POLLRDHUP, 0}}};
  while (true) {
    ::poll(watched.data(), watched.size(), poll_interval_ms);
    if (watched[1].revents != 0) ::_exit(0);
    const std::lock_guard lock(mutex_);
    if (watched[0].revents != 0) {
      Crash crash{};
      if (::recv(crash_receiver_.get(), &crash, sizeof crash, 0) <= 0) return;
      report_and_exit({ErrorCode::fault, describe(crash), arm_});
    }
    if (deadline_ && std::chrono::steady_clock::now() > *deadline_) {
      const std::chrono::duration<double> limit = limit_;
      report_and_exit(
          {ErrorCode::timeout, fmt::format("still running after {:g} s", limit.count()), arm_});
    }
  }
}

}  // namespace kjit::device
