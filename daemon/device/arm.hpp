#pragma once

#include <cstdint>
#include <vector>

#include "daemon/device/resources.hpp"
#include "protocol/messages.hpp"
#include "runtime/launch.hpp"

namespace kjit::device {

// A client's launch, bound to this worker's functions, buffers and stream. `request` must outlive
// the Arm.
class Arm {
 public:
  using Packed = runtime::Launch::Packed;

  Arm(Device& device, Resources& resources, const protocol::Arm& request);

  const protocol::Arm& request() const { return request_; }

  // The buffers in its arguments, and then those that tables among them point to. Each is there
  // once.
  std::vector<Buffer*> buffers() const;

  // Whether a symbol is set from a table. Such a table always points to the originals.
  bool has_table_in_symbol() const;

  bool uses_shared_memory() const;
  bool has_host_code() const;  // a launcher or a library function
  bool is_callable() const { return callable_ != nullptr; }
  bool uses_pdl() const;
  bool may_read_early(std::size_t step, const Buffer& buffer) const;

  // `address_of(buffer)` chooses between the original of a buffer and its copies.
  template <class AddressOf>
  void pack(AddressOf address_of, Packed& packed) const {
    launch_.pack(
        [&](protocol::Handle handle) {
          const Buffer& buffer = resources_.buffer(handle);
          return runtime::BoundBuffer{buffer.spec(), address_of(buffer)};
        },
        packed);
  }

  void set_symbols() const { launch_.set_symbols(stream_); }
  void launch(Packed& packed) const {
    launch_timed_part(packed);
    deliver_outputs(packed);
  }
  void launch_timed_part(Packed& packed) const { launch_.run(packed, stream_); }
  void deliver_outputs(Packed& packed) const {
    if (is_callable()) callable_->deliver_outputs(packed[0].arguments, stream_);
  }
  void zero_scratch(std::size_t step, const Packed& packed) const {
    launch_.zero_scratch(step, packed, stream_);
  }
  void launch_step(std::size_t step, Packed& packed) const {
    launch_.run_step(step, packed, stream_);
  }
  runtime::Launch::Size size() const { return launch_.size(); }

 private:
  Resources& resources_;
  const protocol::Arm& request_;
  runtime::Stream stream_;
  Callable* callable_;
  runtime::Launch launch_;
};

}  // namespace kjit::device
