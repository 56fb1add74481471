#include "daemon/server/compile_pool.hpp"

#include "base/process.hpp"
#include "base/scope_exit.hpp"

namespace kjit::server {
namespace {

constexpr std::chrono::minutes start_limit{2};

// The compilers keep some memory from every program, so a worker that has grown is replaced.
constexpr std::uint64_t max_resident_bytes = std::uint64_t{1536} << 20;

}  // namespace

Task<CompilePool::Worker> CompilePool::start_worker() {
  auto process = std::make_unique<WorkerProcess>(runtime_, "--compile-worker", environment_);
  const protocol::Message request = compiler_;
  const CallLimits limits{ErrorCode::compiler_crash, start_limit};
  protocol::Message reply = co_await process->call(request, limits);
  co_return Worker{std::move(process), protocol::expect<protocol::Toolchain>(std::move(reply))};
}

void CompilePool::return_to_pool(Worker worker) {
  const bool is_current = toolchain_ && worker.toolchain.stamp == toolchain_->stamp;
  if (!is_current || !worker.process->is_alive() ||
      resident_bytes(worker.process->pid()) >
          std::min(max_resident_bytes, toolchain_->max_memory_bytes / 2))
    return;
  worker.idle_since = Clock::now();
  idle_.push_back(std::move(worker));
}

Task<CompilePool::Toolchain> CompilePool::toolchain() {
  last_used_ = Clock::now();
  while (describing_) co_await described_.wait();
  if (toolchain_) co_return toolchain_;
  describing_ = true;
  const ScopeExit wake([this] {
    describing_ = false;
    described_.notify();
  });
  Worker worker = co_await start_worker();
  toolchain_ = std::make_shared<const protocol::Toolchain>(worker.toolchain);
  log::info("{} compiles with {}", to_string(compiler_.backend), toolchain_->description);
  return_to_pool(std::move(worker));
  co_return toolchain_;
}

void CompilePool::invalidate_toolchain(const Toolchain& stale) {
  if (toolchain_ != stale) return;
  toolchain_.reset();
  idle_.clear();
}

Task<std::optional<protocol::Message>> CompilePool::build(Toolchain expected,
                                                          const protocol::Message& request,
                                                          const CallLimits& limits) {
  if (expected != toolchain_) co_return std::nullopt;
  last_used_ = Clock::now();
  ++busy_;
  const ScopeExit leave([this] { --busy_; });
  std::erase_if(idle_, [](const Worker& worker) {
    return !worker.process->is_alive() || worker.process->is_low_on_space();
  });
  Worker worker;
  if (idle_.empty()) {
    worker = co_await start_worker();
  } else {
    // The most recently used worker is the likeliest to have the right precompiled header.
    worker = std::move(idle_.back());
    idle_.pop_back();
  }
  if (worker.toolchain.stamp != expected->stamp) {
    invalidate_toolchain(expected);
    co_return std::nullopt;
  }
  protocol::Message reply = co_await worker.process->call(request, limits);
  return_to_pool(std::move(worker));
  co_return reply;
}

void CompilePool::stop_idle_since(Clock::time_point cutoff) {
  std::erase_if(idle_, [&](const Worker& worker) { return worker.idle_since < cutoff; });
}

}  // namespace kjit::server
