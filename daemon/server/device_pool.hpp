#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <set>
#include <tuple>

#include "daemon/server/compile_service.hpp"
#include "daemon/server/worker_process.hpp"

namespace kjit::server {

// Gives each opened device a worker of its own, and keeps a spare worker ready. So a new client, or
// one whose kernel has faulted, need not wait for a driver to start.
class DevicePool {
 public:
  struct Opened {
    protocol::DeviceOpened device;
    Fd socket;  // to the worker
  };

  DevicePool(Runtime& runtime, CompileService& compiler) : runtime_(runtime), compiler_(compiler) {}

  Task<protocol::Message> list(Environment environment);
  Task<Opened> open(std::shared_ptr<const Caller> caller, protocol::OpenDevice request);

  void stop_spares_idle_since(Clock::time_point cutoff);
  std::size_t workers() const { return serving_.size() + spares_.size(); }
  bool is_serving() const { return !serving_.empty(); }

 private:
  struct Worker;
  using Key = std::tuple<Environment, Backend, std::uint32_t>;

  std::shared_ptr<Worker> start_worker(const Key& key);
  static Task<> await_device(std::shared_ptr<Worker> worker, protocol::OpenDevice request);
  Task<std::shared_ptr<Worker>> take_worker(Key key);  // waits for its reply to OpenDevice
  Task<> supervise(Key key, std::shared_ptr<Worker> worker, DeviceInfo device, Fd socket);
  Task<protocol::Serve> compile_builtins(Environment environment, Target target);

  Runtime& runtime_;
  CompileService& compiler_;
  std::map<Key, std::shared_ptr<Worker>> spares_;
  std::multiset<Key> serving_;
};

}  // namespace kjit::server
