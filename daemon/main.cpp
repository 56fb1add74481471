#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "daemon/server/log.hpp"
#include "daemon/server/server.hpp"
#include "daemon/worker/worker.hpp"
#include "protocol/endpoint.hpp"
#include "protocol/messages.hpp"
#include "protocol/tool_variables.hpp"

namespace kjit {
namespace {

constexpr const char* usage =
    R"(usage: kjitd [--detach | --end-with-parent] [--idle-seconds N] [--release-seconds N] [--version]

Compiles, caches and runs kernels for kjit's clients, which start it when they need it.

  --detach             return once it is listening, and go on in the background
  --end-with-parent    end as soon as the process that started it does
  --leave-tool         if started under ncu or compute-sanitizer, run outside it
  --unpin              use all of its cgroup's CPUs, even if started under taskset or numactl
  --idle-seconds N     exit after so long without a client (default 1800; 0 for never)
  --release-seconds N  end idle workers, and hang up on a client that reads nothing, after so
                       long (default 120)

Example:
  kjitd --idle-seconds 0
)";

struct Options {
  bool detach = false;
  bool ends_with_parent = false;
  bool leaves_tool = false;
  bool unpins = false;
  server::IdleTimeouts timeouts;
};

std::optional<Options> parse(const std::vector<std::string>& arguments) {
  Options options;
  for (auto argument = arguments.begin(); argument != arguments.end(); ++argument) {
    if (*argument == "--leave-tool" || *argument == "--unpin") {
      (*argument == "--unpin" ? options.unpins : options.leaves_tool) = true;
      continue;
    }
    if (*argument == "--detach" || *argument == "--end-with-parent") {
      (*argument == "--detach" ? options.detach : options.ends_with_parent) = true;
      if (options.detach && options.ends_with_parent) return std::nullopt;
      continue;
    }
    std::chrono::seconds* value = *argument == "--idle-seconds" ? &options.timeouts.before_exit
                                  : *argument == "--release-seconds"
                                      ? &options.timeouts.before_release
                                      : nullptr;
    if (value == nullptr || ++argument == arguments.end()) return std::nullopt;
    unsigned seconds = 0;
    const char* end = argument->data() + argument->size();
    const auto [stop, error] = std::from_chars(argument->data(), end, seconds);
    if (stop != end || error != std::errc()) return std::nullopt;
    *value = std::chrono::seconds(seconds);
  }
  return options;
}

// Call this once the socket is listening, so that a client can connect as soon as the parent exits.
void detach() {
  const pid_t child = ::fork();
  if (child < 0) throw_errno("fork");
  if (child > 0) ::_exit(0);
  ::setsid();
  const Fd null(::open("/dev/null", O_RDWR));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(null.get(), stream);
}

// A tool follows a process into all its children. It hooks the C library's exec functions to put
// itself back, so this uses the system call.
void leave_tool(char** argv) {
  std::vector<char*> kept;
  bool is_watched = false;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (protocol::is_set_by_tool(*variable)) {
      is_watched = true;
    } else if (!std::string_view(*variable).starts_with("LD_PRELOAD=")) {
      kept.push_back(*variable);
    }
  }
  kept.push_back(nullptr);
  if (is_watched) ::syscall(SYS_execve, own_executable().c_str(), argv, kept.data());
}

// The kernel narrows the set to the cgroup's CPUs.
void unpin() {
  cpu_set_t all;
  std::memset(&all, 0xff, sizeof all);
  ::sched_setaffinity(0, sizeof all, &all);
  ::syscall(SYS_set_mempolicy, MPOL_DEFAULT, nullptr, 0);
}

int run_daemon(const Options& options) {
  if (options.ends_with_parent) ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const auto locations = protocol::Locations::from_environment();
  protocol::make_private_directory(locations.runtime_dir);
  protocol::link_old_socket(locations);
  // If several daemons start at once, only the one that gets this lock continues.
  Fd lock = protocol::try_to_lock_daemon(locations);
  if (!lock) {
    if (!options.detach) std::fputs("kjitd: another is already running\n", stderr);
    return options.detach ? 0 : 1;
  }
  protocol::remove_dead_sockets(locations);
  if (options.unpins) unpin();
  Fd listener = protocol::listen_on(locations);
  if (options.detach) detach();
  // Otherwise the daemon would keep the folder that it was started in busy.
  if (::chdir("/") != 0) throw_errno("chdir");

  std::signal(SIGPIPE, SIG_IGN);  // hiredis writes without MSG_NOSIGNAL
  log::open(locations);
  log::info("kjitd {} is listening on {}", KJIT_VERSION, locations.socket());
  server::serve(locations, std::move(listener), std::move(lock), options.timeouts);
  return 0;
}

// Clients and headers each take a descriptor, and the usual limit of 1024 is soon reached.
void allow_many_descriptors() {
  rlimit files{};
  if (::getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace
}  // namespace kjit

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  kjit::allow_many_descriptors();
  std::signal(SIGXFSZ, SIG_IGN);  // so that a write past `ulimit -f` is an error with a message
  if (arguments.size() == 3 && arguments[0].ends_with("-worker") && kjit::worker::has_daemon())
    kjit::worker::run(arguments[0], arguments[1], arguments[2]);
  if (arguments == std::vector<std::string>{"--serve-device"} &&
      kjit::protocol::peer_is_same_user(STDIN_FILENO))
    kjit::worker::serve_device_directly(STDIN_FILENO);
  if (arguments == std::vector<std::string>{"--version"}) {
    std::printf("kjitd %s, revision %u\n", KJIT_VERSION, kjit::protocol::current_revision);
    return 0;
  }
  if (const auto options = kjit::parse(arguments)) {
    if (options->leaves_tool) kjit::leave_tool(argv);
    return kjit::run_daemon(*options);
  }
  const bool asked = arguments[0] == "--help" || arguments[0] == "-h";
  std::fputs(kjit::usage, asked ? stdout : stderr);
  return asked ? 0 : 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "kjitd: %s\n", error.what());
  return 1;
}
