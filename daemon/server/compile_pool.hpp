#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "daemon/server/worker_process.hpp"

namespace kjit::server {

// The compile workers of one compiler, shared by all clients with the same environment.
class CompilePool {
 public:
  using Toolchain = std::shared_ptr<const protocol::Toolchain>;

  CompilePool(Runtime& runtime, Environment environment, protocol::DescribeToolchain compiler)
      : runtime_(runtime),
        environment_(std::move(environment)),
        compiler_(compiler),
        described_(runtime.loop) {}

  // Throws if there is no compiler.
  Task<Toolchain> toolchain();

  // Call when the compiler's files have changed since `stale` described them.
  void invalidate_toolchain(const Toolchain& stale);

  // Returns a Built or a Failure, or nullopt if the compiler is no longer `expected`.
  Task<std::optional<protocol::Message>> build(Toolchain expected, const protocol::Message& request,
                                               const CallLimits& limits);

  void stop_idle_since(Clock::time_point cutoff);
  std::size_t workers() const { return idle_.size() + busy_; }
  Clock::time_point last_used() const { return last_used_; }

 private:
  struct Worker {
    std::unique_ptr<WorkerProcess> process;
    protocol::Toolchain toolchain;
    Clock::time_point idle_since{};
  };

  Task<Worker> start_worker();
  void return_to_pool(Worker worker);

  Runtime& runtime_;
  Environment environment_;
  protocol::DescribeToolchain compiler_;
  Toolchain toolchain_;
  bool describing_ = false;
  Signal described_;
  std::vector<Worker> idle_;
  std::size_t busy_ = 0;
  Clock::time_point last_used_;
};

}  // namespace kjit::server
