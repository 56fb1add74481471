#pragma once

#include <unistd.h>

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "client/daemon_link.hpp"
#include "kjit/buffer.hpp"
#include "kjit/kernel.hpp"

namespace kjit::client {

struct BufferState {
  BufferState(std::shared_ptr<DeviceLink> owner, BufferSpec buffer_spec, protocol::Handle number)
      : device(std::move(owner)), spec(std::move(buffer_spec)), handle(number) {}
  ~BufferState();
  BufferState(const BufferState&) = delete;
  BufferState& operator=(const BufferState&) = delete;

  std::shared_ptr<DeviceLink> device;
  BufferSpec spec;
  protocol::Handle handle;
  // The worker that holds the buffer, as the value of `restarts()` when it was allocated.
  std::optional<std::uint64_t> worker;
  enum class Contents { from_spec, changed, lost } contents = Contents::from_spec;
  std::vector<AnyBuffer> targets;  // of a pointer table
};

// The socket to a device's worker, and what is needed to set up a new worker after a fault.
class DeviceLink : public std::enable_shared_from_this<DeviceLink> {
 public:
  DeviceLink(std::shared_ptr<DaemonLink> daemon, protocol::OpenDevice request);
  // For workers that the caller starts. `start_worker` returns a socket to a new one.
  DeviceLink(std::shared_ptr<DaemonLink> daemon, protocol::OpenDevice request,
             std::function<int()> start_worker);
  ~DeviceLink() { close(); }

  const protocol::DeviceOpened& opened() const { return opened_; }
  std::uint64_t restarts() const { return restarts_; }
  void set_timeout(std::chrono::milliseconds timeout);

  template <class Reply>
  Reply call(const protocol::Message& request) {
    return protocol::expect<Reply>(exchange(request));
  }
  void send_without_reply(const protocol::Message& request);

  AnyBuffer allocate(BufferSpec spec);
  void release(const BufferState& buffer) noexcept;

  // Allocates the buffer on the current worker if necessary. `read` also throws if the buffer's
  // contents were lost.
  protocol::Handle ensure_allocated(BufferState& buffer);
  protocol::Handle read(const AnyBuffer& buffer);
  protocol::Handle ensure_allocated(const AnyBuffer& buffer) {
    return ensure_allocated(buffer.state());
  }

  // Loads the launch's kernels and allocates its buffers on the current worker, as necessary.
  protocol::Arm stage(const Launch& launch);

  void upload_table(const AnyBuffer& table, const Argument& contents);

  // Records that the buffer can no longer be recreated from its spec.
  static void note_written(const AnyBuffer& buffer) {
    buffer.state().contents = BufferState::Contents::changed;
  }

  // If too many kernels are loaded, unloads the destroyed and the least recently used ones. Call it
  // only between requests.
  void unload_unused();

 private:
  struct Loaded {
    protocol::Handle handle;
    std::uint64_t last_use;
  };

  void open();
  protocol::DeviceOpened attach(Fd worker);
  void close() noexcept;
  std::optional<protocol::Message> exchange(const protocol::Message& request);
  std::optional<protocol::Message> await_reply();
  protocol::Handle load(const Kernel& kernel);
  LaunchPlan::Argument stage(const Argument& argument);

  std::shared_ptr<DaemonLink> daemon_;
  protocol::OpenDevice request_;
  std::function<int()> start_worker_;  // null if the daemon starts them
  protocol::DeviceOpened opened_;
  std::optional<protocol::Channel> channel_;
  pid_t process_ = ::getpid();  // a forked child shares its parent's worker
  std::optional<std::chrono::milliseconds> timeout_;
  std::uint64_t restarts_ = 0;
  std::uint64_t next_number_ = 1;  // for handles, ids and the order of use
  std::uint64_t unnamed_buffers_ = 0;
  std::map<std::weak_ptr<KernelState>, Loaded, std::owner_less<>> loaded_;
};

}  // namespace kjit::client
