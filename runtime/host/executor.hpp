#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/host/block_runner.hpp"

namespace kjit::runtime::host {

// Distributes a grid's blocks, in order, among CPU threads. The caller's thread is one of them.
class Executor {
 public:
  explicit Executor(unsigned threads);
  ~Executor();
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  void run(const HostLaunch& launch);

 private:
  void run_helper();
  void take_blocks(BlockRunner& runner, const HostLaunch& launch);

  BlockRunner own_runner_;
  std::atomic<std::int64_t> next_block_ = 0;
  std::mutex mutex_;
  std::condition_variable work_, done_;
  const HostLaunch* launch_ = nullptr;  // null once no more helpers may join the launch
  unsigned busy_helpers_ = 0;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::vector<std::thread> helpers_;
};

}  // namespace kjit::runtime::host
