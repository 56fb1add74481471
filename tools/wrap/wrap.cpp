#include "tools/wrap/wrap.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <optional>
#include <set>

#include "base/display.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/reject.hpp"
#include "base/scope_exit.hpp"
#include "base/text.hpp"
#include "kjit/thin_client.hpp"
#include "tools/cc/cc.hpp"
#include "tools/cc/job.hpp"
#include "tools/cc/tally.hpp"
#include "tools/wrap/ahead.hpp"
#include "tools/wrap/remembered.hpp"

namespace kjit::wrap {
namespace {

void say(const std::string& line) { std::fprintf(stderr, "kjit: %s\n", printable(line).c_str()); }

std::vector<std::string> daemon_notices() try {
  std::optional<ThinClient> client = ThinClient::connect_if_running();
  return client ? client->status().notices : std::vector<std::string>();
} catch (const Error&) {  // the program does not depend on the daemon
  return {};
}

// Follows the log of the program's calls of `kjit cc`.
class Follower {
 public:
  Follower(const std::string& log, const Options& options, Remembered& remembered)
      : log_(::open(log.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0600)),
        options_(options),
        remembered_(remembered) {
    if (!log_) throw_errno("cannot create " + log);
  }

  void catch_up() {
    unread_ += read_all(log_);
    const std::size_t whole = unread_.rfind('\n') + 1;
    for (const std::string& line : split(unread_.substr(0, whole), '\n')) {
      try {
        take(cc::call_in(line));
      } catch (const std::exception&) {  // a full disk has cut it short
      }
    }
    unread_.erase(0, whole);
  }

  // Otherwise a request that the program has stopped making would be compiled after every change.
  void forget_unasked() {
    for (const cc::Request& request : made_ahead_) {
      if (!asked_.contains(request.key)) remembered_.remove(request);
    }
  }

  std::string summary() const {
    const auto describe = [](const auto& reason) {
      return fmt::format("{} {}", reason.second, reason.first);
    };
    return fmt::format(
        "{}, {} {}, {} uncached{}{}; saved {:.1f} s of compile time", counted(tally_.hits, "hit"),
        tally_.misses, tally_.misses == 1 ? "miss" : "misses", tally_.all_uncached(),
        tally_.uncached.empty() ? "" : fmt::format(" ({})", join(tally_.uncached, ", ", describe)),
        ahead_ == 0 ? "" : fmt::format(", {} compiled ahead", ahead_), saved_seconds_);
  }

 private:
  void take(cc::Call call) {
    if (options_.explain && call.outcome != "hit")
      say(fmt::format("{}: {}{}{}", call.outcome, call.subject, call.detail.empty() ? "" : ": ",
                      call.detail));
    if (call.outcome == "ahead") {
      ++ahead_;
      if (call.request) made_ahead_.push_back(std::move(*call.request));
      return;
    }
    tally_.add(call.outcome, 1);
    saved_seconds_ += call.saved_seconds;
    if (!call.request) return;
    asked_.insert(call.request->key);
    remembered_.add(std::move(*call.request));
  }

  Fd log_;
  const Options& options_;
  Remembered& remembered_;
  std::string unread_;
  cc::Tally tally_;
  std::size_t ahead_ = 0;
  std::vector<cc::Request> made_ahead_;
  std::set<std::string> asked_;  // their keys
  double saved_seconds_ = 0;
};

// The program, with this process's descriptors, and the signals that are sent to this process.
class Program {
 public:
  Program(const cc::Words& command, const cc::Words& environment) {
    sigemptyset(&signals_);
    for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
      sigaddset(&signals_, signal);
    sigset_t before;
    ::sigprocmask(SIG_BLOCK, &signals_, &before);
    std::signal(SIGCHLD, SIG_DFL);
    pid_ = ::fork();
    if (pid_ < 0) throw_errno("cannot start " + command[0]);
    if (pid_ > 0) return;
    std::signal(SIGXFSZ, SIG_DFL);
    ::sigprocmask(SIG_SETMASK, &before, nullptr);
    replace_process(command, environment);
  }

  // Returns its status if it has ended. Otherwise returns after a moment, or once any child has.
  std::optional<int> wait_briefly() {
    constexpr timespec moment{0, 200'000'000};
    siginfo_t sent{};
    const int signal = ::sigtimedwait(&signals_, &sent, &moment);
    // The terminal sends Ctrl-C to the program too.
    if (signal > 0 && signal != SIGCHLD && sent.si_code != SI_KERNEL) ::kill(pid_, signal);
    int status = 0;
    return ::waitpid(pid_, &status, WNOHANG) == pid_ ? std::optional(status) : std::nullopt;
  }

 private:
  sigset_t signals_{};
  pid_t pid_;
};

int supervise(const cc::Words& command, const Options& options) {
  const std::string folder = cc::make_temporary_folder();
  const ScopeExit clean([&] { remove_tree(folder); });
  const std::string log = folder + "/calls";
  Remembered remembered(options.name.empty() ? current_directory() + "\n" + join(command, "\n")
                                             : options.name);
  Follower follower(log, options, remembered);
  const cc::Words environment = cc::wrapped_environment(log);

  cc::Words resolved = command;
  resolved[0] = find_program(command[0]);
  if (resolved[0].empty()) reject("there is no program '{}'", command[0]);
  const std::vector<std::string> old_notices = daemon_notices();
  Program program(resolved, environment);
  std::optional<int> status;
  for (Ahead ahead(options.no_ahead ? std::vector<cc::Request>() : remembered.all(), folder,
                   environment);
       !status;) {
    for (const cc::Request& failed : ahead.advance()) remembered.remove(failed);
    status = program.wait_briefly();
    follower.catch_up();
    if (status == 0) follower.forget_unasked();
    remembered.save();
  }
  for (const std::string& notice : daemon_notices()) {
    if (std::ranges::count(old_notices, notice) == 0) say(notice);
  }
  if (!options.quiet) say(follower.summary());
  return *status;
}

}  // namespace

int run(const cc::Words& command, const Options& options) {
  return cc::end_like(supervise(command, options));
}

}  // namespace kjit::wrap
