#pragma once

#include <map>
#include <memory>
#include <string>

#include "daemon/device/buffer.hpp"
#include "daemon/device/callable.hpp"
#include "daemon/device/device.hpp"
#include "daemon/device/pointer_tables.hpp"
#include "protocol/messages.hpp"

namespace kjit::device {

// A client's buffers and functions on the device, by handle.
class Resources {
 public:
  // `python` is null unless the worker runs inside a Python process.
  Resources(Device& device, Callable::Interpreter python) : device_(device), python_(python) {}

  Buffer& allocate(const protocol::Allocate& request);
  void load(const protocol::LoadKernel& request);
  void load(const protocol::LoadLibrary& request);
  // Restores the initial values of the __device__ variables of the arm's kernels. It does so by
  // loading the kernels again, so call it before making an Arm that uses them.
  void reset_variables(const protocol::Arm& arm);
  void release(protocol::Handle handle);
  void release_copies();

  Buffer& buffer(protocol::Handle handle);
  PointerFinder& pointer_finder() { return pointer_finder_; }
  // From now on the function's __device__ variables count as changed.
  Function& use_function(protocol::Handle handle);
  // A callable is the only step of its arm. Null for other arms.
  Callable* callable_of(const protocol::Arm& arm);

 private:
  struct LoadedFunction {
    std::unique_ptr<Function> function;
    std::string stateful_binary{};  // kept only if it has __device__ variables
    bool was_used = false;
  };

  Device& device_;
  Callable::Interpreter python_;
  std::map<protocol::Handle, Buffer> buffers_;
  std::map<protocol::Handle, LoadedFunction> functions_;
  PointerFinder pointer_finder_{device_, buffers_};
};

}  // namespace kjit::device
