#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>

#include "client/src/daemon_link.hpp"
#include "kjit/buffer.hpp"
#include "kjit/kernel.hpp"

namespace kjit::detail {

struct BufferState {
  BufferState(std::shared_ptr<DeviceLink> owner, BufferSpec recipe, protocol::Handle number)
      : device(std::move(owner)), spec(std::move(recipe)), handle(number) {}
  ~BufferState();
  BufferState(const BufferState&) = delete;
  BufferState& operator=(const BufferState&) = delete;

  std::shared_ptr<DeviceLink> device;
  BufferSpec spec;
  protocol::Handle handle;
  std::optional<std::uint64_t> worker;  // the one that has it, counted in restarts
  enum class Contents { as_recipe, changed, lost } contents = Contents::as_recipe;
};

// The socket to a device's worker, and what is needed to set up its successor.
class DeviceLink : public std::enable_shared_from_this<DeviceLink> {
 public:
  DeviceLink(std::shared_ptr<DaemonLink> daemon, protocol::OpenDevice request);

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

  // Makes sure that the worker has the buffer. `read` also demands that its contents are not lost.
  protocol::Handle place(BufferState& buffer);
  protocol::Handle read(const AnyBuffer& buffer);
  protocol::Handle place(const AnyBuffer& buffer) { return place(buffer.state()); }

  // Makes sure that the worker has all that the launch needs.
  protocol::Arm stage(const Launch& launch);

  // Its recipe can no longer rebuild it.
  static void note_written(const AnyBuffer& buffer) {
    buffer.state().contents = BufferState::Contents::changed;
  }

  // Between requests: unloads kernels that are gone, and the least recently used past a bound.
  void unload_unused();

 private:
  struct Loaded {
    protocol::Handle handle;
    std::uint64_t last_use;
  };

  void open();
  std::optional<protocol::Message> exchange(const protocol::Message& request);
  std::optional<protocol::Message> await_reply();
  protocol::Handle load(const Kernel& kernel);

  std::shared_ptr<DaemonLink> daemon_;
  protocol::OpenDevice request_;
  protocol::DeviceOpened opened_;
  std::optional<protocol::Channel> channel_;
  std::optional<std::chrono::milliseconds> timeout_;
  std::uint64_t restarts_ = 0;
  std::uint64_t next_number_ = 1;  // for handles, ids and the order of use
  std::uint64_t unnamed_buffers_ = 0;
  std::map<std::weak_ptr<KernelState>, Loaded, std::owner_less<>> loaded_;
};

}  // namespace kjit::detail
