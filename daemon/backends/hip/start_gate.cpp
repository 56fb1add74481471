#include "daemon/backends/hip/start_gate.hpp"

#include <atomic>
#include <chrono>
#include <future>
#include <thread>

#include "base/scope_exit.hpp"
#include "runtime/hip/runtime_api.hpp"

namespace kjit::backends::hip {
namespace {

using runtime::hip::api;
using runtime::hip::RuntimeApi;

// ROCm blocks a submission while the GPU's queue is full, and behind a closed gate it would stay
// full. So the gate opens after this long in any case, and the GPU starts with a full queue.
constexpr std::chrono::milliseconds longest_hold{100};

}  // namespace

StartGate::StartGate(void* stream)
    : stream_(stream),
      opened_(runtime::own(api().allocate_pinned.get(sizeof ticket_, RuntimeApi::pinned_coherent),
                           api().free_pinned)) {
  *static_cast<std::uint32_t*>(opened_.get()) = ticket_;
}

void StartGate::hold(const device::Work& submit) {
  ++ticket_;
  std::promise<void> submitted;
  const std::jthread opener([this, done = submitted.get_future()] {
    done.wait_for(longest_hold);
    std::atomic_ref(*static_cast<std::uint32_t*>(opened_.get())).store(ticket_);
  });
  const ScopeExit open([&] { submitted.set_value(); });
  // A runtime that cannot wait on host memory refuses this, and the work then runs with no gate.
  api().wait_for_value.unchecked(stream_, opened_.get(), ticket_, RuntimeApi::wait_at_least,
                                 UINT32_MAX);
  submit();
}

}  // namespace kjit::backends::hip
