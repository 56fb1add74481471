#pragma once

#include <array>
#include <boost/context/fiber.hpp>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/host/abi.h"
#include "runtime/host/driver.hpp"

namespace kjit::runtime::host {

struct HostLaunch {
  kjit_host::Attach* attach;
  kjit_host::RunThread* run_thread;
  void** arguments;
  Geometry geometry;
  std::optional<Perturbation> perturbation;
  void* library;                          // from dlopen
  std::span<const Region> static_shared;  // offsets into its thread-local storage
};

// Runs whole blocks on the CPU thread that created it. One fiber runs the block's threads one after
// another. A new fiber starts only when a thread has to wait, so a kernel with no barriers or
// shuffles needs no context switches.
class BlockRunner {
 public:
  BlockRunner();
  ~BlockRunner();
  BlockRunner(const BlockRunner&) = delete;
  BlockRunner& operator=(const BlockRunner&) = delete;

  void begin(const HostLaunch& launch);

  // Throws a `fault` if the block's threads deadlock.
  void run_block(std::int64_t number);

  // Throws if a block wrote past its dynamic shared memory, or was over its launch bounds.
  void end() const;

 private:
  static constexpr unsigned warp_size = 32;
  static constexpr std::size_t canary_bytes = 1024;  // after the dynamic shared memory

  struct Thread {
    boost::context::fiber fiber;
    kjit_host::Index index{};
    unsigned turn = 0;  // its position in `order_`
    unsigned mask = 0;
    int source_lane = 0;
    unsigned long long value = 0;
    kjit_host::WarpReply reply{};
  };
  struct Warp {
    unsigned alive = 0;
    unsigned waiting = 0;
  };
  class Stacks;

  void choose_thread_order();
  void poison_shared_memory(std::uint8_t byte);
  void resume_lanes(unsigned warp, unsigned group);
  void run_threads();
  void finish_thread(unsigned thread);
  void suspend();
  kjit_host::BarrierReply barrier(bool predicate);
  kjit_host::WarpReply exchange(unsigned mask, unsigned long long value, int source_lane);
  void release_barrier_if_full();
  void release_lanes_if_all_here(unsigned warp, unsigned mask);

  std::unique_ptr<Stacks> stacks_;
  struct alignas(1024) SharedMemory {
    std::array<char, max_shared_bytes + canary_bytes> bytes;
  };
  std::unique_ptr<SharedMemory> dynamic_shared_;
  kjit_host::Runtime runtime_{};
  kjit_host::BuiltIns built_ins_{};
  const HostLaunch* launch_ = nullptr;

  boost::context::fiber scheduler_;
  std::vector<Thread> threads_;
  std::vector<Warp> warps_;
  std::vector<unsigned> order_;  // in which the threads start
  std::deque<unsigned> runnable_;
  std::deque<unsigned> running_ahead_;  // these go before all other threads
  unsigned exchanges_ = 0;
  std::int64_t exceeded_launch_bound_ = 0;
  std::vector<unsigned> at_barrier_;
  int votes_ = 0;
  kjit_host::BarrierReply barrier_reply_{};
  unsigned started_ = 0;
  unsigned alive_ = 0;
  unsigned current_ = 0;
};

}  // namespace kjit::runtime::host
