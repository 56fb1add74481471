#include "daemon/worker/worker.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <thread>

#include "base/files.hpp"
#include "protocol/endpoint.hpp"

namespace kjit::worker {
namespace {

bool hangs_up(const Fd& daemon, int within_ms) {
  pollfd socket{daemon.get(), POLLRDHUP, 0};
  return ::poll(&socket, 1, within_ms) > 0;
}

// A daemon that was killed cannot clean up, so each worker removes its own scratch folder and kills
// its process group, which includes any compiler that it started.
[[noreturn]] void end_with_daemon(const Fd& daemon, const std::string& scratch) {
  while (!hangs_up(daemon, -1)) {
  }
  // Until the folder is gone, a compiler may add to it.
  for (int attempt = 0; attempt < 100 && is_directory(scratch); ++attempt) remove_tree(scratch);
  ::kill(-::getpid(), SIGKILL);
  ::_exit(1);
}

// Compilers use every core, and must not delay a cache hit or a launch.
void lower_priority() {
  const sched_param none{};
  ::sched_setscheduler(0, SCHED_BATCH, &none);
  ::setpriority(PRIO_PROCESS, 0, ::getpriority(PRIO_PROCESS, 0) + 10);
}

}  // namespace

bool has_daemon() { return protocol::peer_is_same_user(protocol::worker_socket); }

void run(const std::string& role, const std::string& runtime_dir, const std::string& scratch) {
  // A copy, because the worker closes the original.
  const Fd daemon(::fcntl(protocol::worker_socket, F_DUPFD_CLOEXEC, 0));
  std::thread daemon_watcher([&] { end_with_daemon(daemon, scratch); });
  ::prctl(PR_SET_NAME, role == "--compile-worker" ? "kjit-compile" : "kjit-device");
  const rlimit no_core_dumps{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core_dumps);
  int status = 0;
  try {
    if (role == "--compile-worker") {
      lower_priority();
      run_compile_worker();
    } else {
      run_device_worker(runtime_dir);
    }
  } catch (const std::exception& error) {  // for example, if the daemon has exited
    std::fprintf(stderr, "%s\n", error.what());
    status = 1;
  }
  if (hangs_up(daemon, 0)) daemon_watcher.join();
  ::_exit(status);  // vendors' exit handlers are slow, and some crash
}

}  // namespace kjit::worker
