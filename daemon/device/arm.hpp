#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "daemon/device/resources.hpp"
#include "protocol/messages.hpp"

namespace kjit::device {

// Launches that have been checked against their kernels and the device. It refers to `request`.
class Arm {
 public:
  // Says which instance of a buffer to use: the original or one of its copies.
  using Placement = std::function<Address(const Buffer&)>;
  // The arguments of each step, for one placement.
  using Bound = std::vector<Arguments>;

  Arm(Device& device, Resources& resources, const protocol::Arm& request);

  const protocol::Arm& request() const { return request_; }

  // Each buffer that it is passed, once.
  const std::vector<Buffer*>& buffers() const { return buffers_; }

  void bind(const Placement& placement, Bound& bound) const;
  void set_symbols() const;
  void launch(Bound& bound) const;

  // Of the kernel with the most threads; zeros where there are only library calls.
  struct Size {
    std::uint64_t blocks = 0;
    double occupancy = 0;
  };
  Size size() const;

 private:
  struct SymbolCopy {
    Address to;
    Region from;
  };

  void add_symbol(Function& function, const protocol::Symbol& symbol);
  void add_argument(Arguments& arguments, const protocol::Argument& argument,
                    const Placement& placement) const;

  Device& device_;
  Resources& resources_;
  const protocol::Arm& request_;
  std::vector<LoadedFunction*> functions_;
  std::vector<Buffer*> buffers_;
  std::vector<SymbolCopy> symbols_;
};

}  // namespace kjit::device
