#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "daemon/server/worker_process.hpp"

namespace kjit::server {

// The compile workers of one back end, for the clients that have one environment.
class CompilePool {
 public:
  using Toolchain = std::shared_ptr<const protocol::Toolchain>;

  CompilePool(Runtime& runtime, Environment environment, Backend backend)
      : runtime_(runtime),
        environment_(std::move(environment)),
        backend_(backend),
        described_(runtime.loop) {}

  // Throws where there is no compiler.
  Task<Toolchain> toolchain();

  // The compiler's files have changed since `stale` described them.
  void forget(const Toolchain& stale);

  // A Built or a Failure; nothing where the compiler is no longer `expected`.
  Task<std::optional<protocol::Message>> build(Toolchain expected, const protocol::Message& request,
                                               const Terms& terms);

  void retire_idle_since(Clock::time_point cutoff);
  std::size_t workers() const { return idle_.size() + busy_; }
  Clock::time_point last_used() const { return last_used_; }

 private:
  struct Worker {
    std::unique_ptr<WorkerProcess> process;
    protocol::Toolchain toolchain;
    Clock::time_point idle_since{};
  };

  Task<Worker> start_worker();
  void rest(Worker worker);

  Runtime& runtime_;
  Environment environment_;
  Backend backend_;
  Toolchain toolchain_;
  bool describing_ = false;
  Signal described_;
  std::vector<Worker> idle_;
  std::size_t busy_ = 0;
  Clock::time_point last_used_;
};

}  // namespace kjit::server
