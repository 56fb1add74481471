#include "runtime/host/block_runner.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <csignal>
#include <cstring>
#include <numeric>
#include <random>

#include "protocol/launch_checks.hpp"

namespace kjit::runtime::host {

// The loader's own look-up of a thread-local variable. RTLD_DI_TLS_DATA would not do: it can give
// null for a library that uses TLS descriptors, as libraries on aarch64 do.
struct ThreadLocalIndex {
  std::size_t module;
  std::size_t offset;
};
void* thread_local_address(ThreadLocalIndex* index) asm("__tls_get_addr");

namespace {

namespace context = boost::context;

constexpr std::size_t stack_bytes = 1 << 20;  // CUDA allows 512 KB; untouched pages cost nothing

constexpr char canary = '\xa5';

// A warp that runs ahead may be polling for another, so it gives way after this many exchanges.
constexpr unsigned max_exchanges_ahead = 1024;

thread_local BlockRunner* this_runner = nullptr;

kjit_host::Index index_of(std::int64_t number, const Dim3& size) {
  return {static_cast<unsigned>(number % size.x), static_cast<unsigned>(number / size.x % size.y),
          static_cast<unsigned>(number / size.x / size.y)};
}

void store(void* variable, const kjit_host::Index& index) {
  std::memcpy(variable, &index, sizeof index);
}

void store(void* variable, const Dim3& size) {
  store(variable, kjit_host::Index{static_cast<unsigned>(size.x), static_cast<unsigned>(size.y),
                                   static_cast<unsigned>(size.z)});
}

}  // namespace

// Reuses the stacks of finished fibers. It also installs a signal stack, so that a fiber's stack
// overflow can be reported.
class BlockRunner::Stacks {
 public:
  struct Allocator {
    context::stack_context allocate() const {
      if (pool->free_.empty()) return pool->make();
      const context::stack_context stack = pool->free_.back();
      pool->free_.pop_back();
      return stack;
    }
    void deallocate(context::stack_context& stack) const { pool->free_.push_back(stack); }

    Stacks* pool;
  };

  Stacks() {
    const stack_t signal_stack{for_signals_.data(), 0, for_signals_.size()};
    ::sigaltstack(&signal_stack, nullptr);
  }

  ~Stacks() {
    const stack_t none{nullptr, SS_DISABLE, 0};
    ::sigaltstack(&none, nullptr);
    for (context::stack_context& stack : all_) source_.deallocate(stack);
  }

 private:
  // Each stack starts at a different offset. Otherwise the tops of all the stacks would map to the
  // same cache set.
  context::stack_context make() {
    context::stack_context stack = all_.emplace_back(source_.allocate());
    const std::size_t stagger = all_.size() % 128 * 768;
    stack.sp = static_cast<char*>(stack.sp) - stagger;
    stack.size -= stagger;
    return stack;
  }

  std::vector<context::stack_context> all_;
  context::protected_fixedsize_stack source_{stack_bytes};
  std::vector<context::stack_context> free_;
  std::array<char, 65536> for_signals_{};
};

BlockRunner::BlockRunner()
    : stacks_(std::make_unique<Stacks>()), dynamic_shared_(std::make_unique<SharedMemory>()) {
  this_runner = this;
  runtime_.barrier = [](bool predicate) { return this_runner->barrier(predicate); };
  runtime_.exchange = [](unsigned mask, unsigned long long value, int source_lane) {
    return this_runner->exchange(mask, value, source_lane);
  };
  runtime_.wait_for_producer = [] {
    const std::optional<Perturbation>& perturbation = this_runner->launch_->perturbation;
    if (!perturbation || !perturbation->on_wait) return;
    this_runner->runtime_.yield();  // so that the block's other threads do their early work
    perturbation->on_wait();
  };
  runtime_.yield = [] {
    this_runner->runnable_.push_back(this_runner->current_);
    this_runner->suspend();
  };
  runtime_.refuse_block = [](long long max_threads) {
    this_runner->exceeded_launch_bound_ = max_threads;
  };
  runtime_.dynamic_shared = dynamic_shared_.get();
}

BlockRunner::~BlockRunner() = default;

void BlockRunner::begin(const HostLaunch& launch) {
  launch_ = &launch;
  built_ins_ = launch.attach(&runtime_);
  store(built_ins_.block_size, launch.geometry.block);
  store(built_ins_.grid_size, launch.geometry.grid);
  std::fill_n(&dynamic_shared_->bytes[launch.geometry.shared_bytes], canary_bytes, canary);
  threads_.resize(launch.geometry.block.volume());
  for (std::int64_t i = 0; i < std::ssize(threads_); ++i) {
    threads_[i].index = index_of(i, launch.geometry.block);
  }
  exceeded_launch_bound_ = 0;
  choose_thread_order();
}

void BlockRunner::choose_thread_order() {
  const std::uint32_t choice = launch_->perturbation ? launch_->perturbation->thread_order : 0;
  order_.resize(threads_.size());
  std::iota(order_.begin(), order_.end(), 0);
  if (choice == 1) std::ranges::reverse(order_);
  if (choice > 1) std::shuffle(order_.begin(), order_.end(), std::mt19937(choice));
  for (unsigned turn = 0; turn < order_.size(); ++turn) threads_[order_[turn]].turn = turn;
}

void BlockRunner::poison_shared_memory(std::uint8_t byte) {
  std::memset(dynamic_shared_->bytes.data(), byte, launch_->geometry.shared_bytes);
  std::size_t module = 0;
  ::dlinfo(launch_->library, RTLD_DI_TLS_MODID, &module);
  for (const auto& [offset, bytes] : launch_->static_shared) {
    ThreadLocalIndex index{module, offset};
    std::memset(thread_local_address(&index), byte, bytes);
  }
}

void BlockRunner::run_block(std::int64_t number) {
  store(built_ins_.block_index, index_of(number, launch_->geometry.grid));
  if (launch_->perturbation) poison_shared_memory(launch_->perturbation->shared_poison);
  started_ = 0;
  alive_ = static_cast<unsigned>(threads_.size());
  warps_.assign((alive_ + warp_size - 1) / warp_size, {~0U, 0});
  if (alive_ % warp_size != 0) warps_.back().alive = (1U << alive_ % warp_size) - 1;

  while (alive_ > 0) {
    context::fiber next;
    std::deque<unsigned>& ready = running_ahead_.empty() ? runnable_ : running_ahead_;
    if (started_ < threads_.size() && running_ahead_.empty()) {
      next = context::fiber(std::allocator_arg, Stacks::Allocator{stacks_.get()},
                            [this](context::fiber&& scheduler) {
                              scheduler_ = std::move(scheduler);
                              run_threads();
                              return std::move(scheduler_);
                            });
    } else if (!ready.empty()) {
      current_ = ready.front();
      ready.pop_front();
      store(built_ins_.thread_index, threads_[current_].index);
      next = std::move(threads_[current_].fiber);
    } else {
      throw Error(ErrorCode::fault,
                  "deadlock: a block's threads wait at different barriers or shuffles");
    }
    next = std::move(next).resume();
    threads_[current_].fiber = std::move(next);
  }
}

void BlockRunner::end() const {
  require(exceeded_launch_bound_ == 0, [&] {
    return block_too_large(launch_->geometry.block.volume(), exceeded_launch_bound_);
  });
  const std::int64_t given = launch_->geometry.shared_bytes;
  static const std::string intact(canary_bytes, canary);
  if (std::string_view(&dynamic_shared_->bytes[given], canary_bytes) != intact) {
    throw Error(
        ErrorCode::fault,
        fmt::format("a write past the {} bytes of dynamic shared memory that `shared_bytes` gives",
                    given));
  }
}

void BlockRunner::run_threads() {
  while (started_ < threads_.size()) {
    current_ = order_[started_++];
    store(built_ins_.thread_index, threads_[current_].index);
    launch_->run_thread(launch_->arguments);
    finish_thread(current_);
  }
}

// As on a GPU, a thread that has returned no longer holds up barriers or shuffles.
void BlockRunner::finish_thread(unsigned thread) {
  --alive_;
  const unsigned number = thread / warp_size;
  Warp& warp = warps_[number];
  warp.alive &= ~(1U << thread % warp_size);
  for (unsigned lanes = warp.waiting; (lanes &= warp.waiting) != 0; lanes &= lanes - 1) {
    release_lanes_if_all_here(number, threads_[number * warp_size + std::countr_zero(lanes)].mask);
  }
  if (!at_barrier_.empty()) release_barrier_if_full();
}

void BlockRunner::suspend() {
  context::fiber scheduler = std::move(scheduler_).resume();
  scheduler_ = std::move(scheduler);
}

kjit_host::BarrierReply BlockRunner::barrier(bool predicate) {
  at_barrier_.push_back(current_);
  votes_ += static_cast<int>(predicate);
  release_barrier_if_full();
  suspend();
  return barrier_reply_;
}

void BlockRunner::release_barrier_if_full() {
  if (at_barrier_.size() < alive_) return;
  barrier_reply_ = {static_cast<int>(alive_), std::exchange(votes_, 0)};
  runnable_.insert(runnable_.end(), at_barrier_.begin(), at_barrier_.end());
  at_barrier_.clear();
}

kjit_host::WarpReply BlockRunner::exchange(unsigned mask, unsigned long long value,
                                           int source_lane) {
  const unsigned own_bit = 1U << current_ % warp_size;
  Thread& thread = threads_[current_];
  thread.mask = mask | own_bit;
  thread.value = value;
  thread.source_lane = source_lane;
  warps_[current_ / warp_size].waiting |= own_bit;
  release_lanes_if_all_here(current_ / warp_size, thread.mask);
  suspend();
  return thread.reply;
}

void BlockRunner::release_lanes_if_all_here(unsigned warp, unsigned mask) {
  const unsigned group = mask & warps_[warp].alive;
  if ((warps_[warp].waiting & group) != group) return;
  Thread* lanes = &threads_[std::size_t{warp} * warp_size];
  unsigned ballot = 0;
  for (unsigned left = group; left != 0; left &= left - 1) {
    const Thread& lane = lanes[std::countr_zero(left)];
    if ((lane.mask & warps_[warp].alive) != group) return;  // this lane is in another exchange
    if (lane.value != 0) ballot |= left & -left;
  }
  for (unsigned left = group; left != 0; left &= left - 1) {
    Thread& lane = lanes[std::countr_zero(left)];
    const bool source_is_here = (group >> lane.source_lane & 1) != 0;
    lane.reply = {source_is_here ? lanes[lane.source_lane].value : lane.value, ballot, group};
  }
  warps_[warp].waiting &= ~group;
  resume_lanes(warp, group);
}

// Warps normally take turns at each shuffle, which keeps them in step and hides missing barriers.
// So in a perturbed launch, a warp runs as far ahead of the others as it can.
void BlockRunner::resume_lanes(unsigned warp, unsigned group) {
  const bool runs_ahead = launch_->perturbation && ++exchanges_ % max_exchanges_ahead != 0;
  std::deque<unsigned>& ready = runs_ahead ? running_ahead_ : runnable_;
  for (unsigned left = group; left != 0; left &= left - 1)
    ready.push_back(warp * warp_size + std::countr_zero(left));
  if (!launch_->perturbation || launch_->perturbation->thread_order == 0) return;
  std::sort(ready.end() - std::popcount(group), ready.end(),
            [&](unsigned a, unsigned b) { return threads_[a].turn < threads_[b].turn; });
}

}  // namespace kjit::runtime::host
