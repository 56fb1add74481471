#include "runtime/host/executor.hpp"

#include <utility>

namespace kjit::runtime::host {

Executor::Executor(unsigned threads) {
  for (unsigned i = 1; i < threads; ++i) helpers_.emplace_back([this] { run_helper(); });
}

Executor::~Executor() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  work_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void Executor::run(const HostLaunch& launch) {
  std::unique_lock lock(mutex_);
  next_block_ = 0;
  launch_ = &launch;
  lock.unlock();
  if (launch.geometry.grid.volume() > 1) work_.notify_all();
  take_blocks(own_runner_, launch);
  lock.lock();
  launch_ = nullptr;
  done_.wait(lock, [&] { return busy_helpers_ == 0; });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Executor::run_helper() {
  BlockRunner runner;
  std::unique_lock lock(mutex_);
  while (true) {
    work_.wait(lock, [&] { return stopping_ || launch_ != nullptr; });
    if (stopping_) return;
    const HostLaunch& launch = *launch_;
    ++busy_helpers_;
    lock.unlock();
    take_blocks(runner, launch);
    lock.lock();
    launch_ = nullptr;  // no block is left to take
    if (--busy_helpers_ == 0) done_.notify_one();
  }
}

void Executor::take_blocks(BlockRunner& runner, const HostLaunch& launch) {
  const std::int64_t blocks = launch.geometry.grid.volume();
  try {
    runner.begin(launch);
    for (std::int64_t block = 0; (block = next_block_++) < blocks;) runner.run_block(block);
    runner.end();
  } catch (const std::exception&) {
    next_block_ = blocks;
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
  }
}

}  // namespace kjit::runtime::host
