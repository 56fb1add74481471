#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "daemon/server/async.hpp"
#include "daemon/server/connection.hpp"
#include "daemon/server/scratch.hpp"
#include "protocol/endpoint.hpp"

namespace kjit::server {

// The variables of a client that pick its toolkit and devices, as NAME=VALUE.
using Environment = std::vector<std::string>;

// What the daemon's parts share.
struct Runtime {
  explicit Runtime(protocol::Locations where) : locations(std::move(where)) {}

  protocol::Locations locations;
  Scratch scratch{locations.scratch_dirs};
  asio::io_context loop{1};
  BackgroundThread disk{loop};             // the binary cache, and look-ups of headers
  BackgroundThread reaper{loop};           // waits for workers to exit
  std::map<pid_t, ScratchFolder> workers;  // those not yet passed to `reaper`
};

// Call after the event loop has stopped.
void end_all_workers(Runtime& runtime);

// Limits on one call to a worker. A worker that exceeds one is killed.
struct CallLimits {
  ErrorCode failure;  // the error code to report if the worker dies or is killed
  std::chrono::milliseconds time;
  std::uint64_t memory_bytes = UINT64_MAX;  // including its child processes
  std::function<bool()> is_wanted = [] { return true; };
};

// A child process with a scratch folder of its own. The destructor kills the process and removes
// the folder.
class WorkerProcess {
 public:
  // `role` is the argument that tells kjitd which kind of worker to be.
  WorkerProcess(Runtime& runtime, const std::string& role, Environment environment);
  ~WorkerProcess();
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;

  // If the worker dies or exceeds a limit, the reply is a Failure and the worker cannot be used
  // again.
  Task<protocol::Message> call(const protocol::Message& request, const CallLimits& limits,
                               Fd descriptor = {});

  Task<> wait_for_end();

  bool is_alive() const { return pid_ > 0 && !connection_->has_hung_up(); }
  bool died_in_call() const { return died_in_call_; }  // as opposed to exceeding a limit
  bool is_low_on_space() const { return runtime_.scratch.is_low_on_space(scratch_); }
  pid_t pid() const { return pid_; }

 private:
  Task<std::string> kill_and_reap();

  Runtime& runtime_;
  std::string scratch_;
  pid_t pid_ = 0;
  bool died_in_call_ = false;
  std::shared_ptr<Connection> connection_;
};

}  // namespace kjit::server
