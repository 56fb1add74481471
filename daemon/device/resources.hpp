#pragma once

#include <map>
#include <memory>
#include <optional>

#include "daemon/device/buffer.hpp"
#include "daemon/device/device.hpp"
#include "protocol/messages.hpp"

namespace kjit::device {

struct LoadedFunction {
  std::unique_ptr<Function> function;
  std::optional<KernelInfo> kernel;  // absent for a library call
  std::string stateful_binary{};     // kept where it has __device__ variables
  bool has_run = false;
};

// What a client has made on its device, by handle.
class Resources {
 public:
  explicit Resources(Device& device) : device_(device) {}

  Buffer& allocate(const protocol::Allocate& request);
  void load(const protocol::LoadKernel& request);
  void load(const protocol::LoadLibrary& request);
  // Gives the __device__ variables of the arm's kernels their first values again. It loads them
  // anew, so it must come before any Arm is made of them.
  void reset_variables(const protocol::Arm& arm);
  void release(protocol::Handle handle);
  void release_copies();

  Buffer& buffer(protocol::Handle handle);
  LoadedFunction& function(protocol::Handle handle);

 private:
  Device& device_;
  std::map<protocol::Handle, Buffer> buffers_;
  std::map<protocol::Handle, LoadedFunction> functions_;
};

}  // namespace kjit::device
