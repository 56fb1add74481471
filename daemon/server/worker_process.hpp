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
  Background disk{loop};                   // the binary cache, and look-ups of headers
  Background undertaker{loop};             // waits for processes to end
  std::map<pid_t, ScratchFolder> workers;  // those that it has not been given yet
};

// For when the loop has stopped.
void end_all_workers(Runtime& runtime);

// A worker that passes one of these is ended.
struct Terms {
  ErrorCode failure;  // the code of the reply then
  std::chrono::milliseconds time;
  std::uint64_t memory_bytes = UINT64_MAX;  // with its children's
  std::function<bool()> is_wanted = [] { return true; };
};

// A child process with a scratch folder of its own. It is killed, and the folder removed, with
// this.
class WorkerProcess {
 public:
  // `role` is the argument that tells kjitd which kind of worker to be.
  WorkerProcess(Runtime& runtime, const std::string& role, Environment environment);
  ~WorkerProcess();
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;

  // Where the worker dies or breaks the terms, the reply is a Failure, and it is gone.
  Task<protocol::Message> call(const protocol::Message& request, const Terms& terms,
                               Fd descriptor = {});

  Task<> wait_for_end();

  bool is_alive() const { return pid_ > 0 && !connection_->has_hung_up(); }
  bool died_in_call() const { return died_in_call_; }  // rather than break the terms
  bool is_cramped() const { return runtime_.scratch.is_cramped(scratch_); }
  pid_t pid() const { return pid_; }

 private:
  Task<std::string> bury();

  Runtime& runtime_;
  std::string scratch_;
  pid_t pid_ = 0;
  bool died_in_call_ = false;
  std::shared_ptr<Connection> connection_;
};

}  // namespace kjit::server
