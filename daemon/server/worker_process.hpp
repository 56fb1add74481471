#pragma once

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "daemon/server/async.hpp"
#include "daemon/server/connection.hpp"
#include "protocol/endpoint.hpp"

namespace kjit::server {

// The variables of a client that pick its toolkit and devices, as NAME=VALUE.
using Environment = std::vector<std::string>;

// What the daemon's parts share.
struct Runtime {
  explicit Runtime(protocol::Locations where) : locations(std::move(where)) {}

  protocol::Locations locations;
  asio::io_context loop{1};
  Background disk{loop};        // the databases, and look-ups of headers
  Background undertaker{loop};  // waits for processes to end
  std::set<pid_t> workers;      // those that it has not been given yet
};

// For when the loop has stopped.
void end_all_workers(Runtime& runtime);

// A child process with a scratch folder of its own. It is killed, and the folder removed, with
// this.
class WorkerProcess {
 public:
  // `role` is the argument that tells kjitd which kind of worker to be.
  WorkerProcess(Runtime& runtime, const std::string& role, Environment environment);
  ~WorkerProcess();
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;

  // Where the worker dies or runs out of time, the reply is a Failure with `code`, and it is gone.
  Task<protocol::Message> call(const protocol::Message& request, std::chrono::milliseconds limit,
                               ErrorCode code, Fd descriptor = {});

  Task<> wait_for_end();

  bool is_alive() const { return pid_ > 0 && !connection_->has_hung_up(); }
  std::uint64_t resident_bytes() const;

 private:
  Task<std::string> bury();

  Runtime& runtime_;
  std::string scratch_;
  pid_t pid_ = 0;
  std::shared_ptr<Connection> connection_;
};

}  // namespace kjit::server
