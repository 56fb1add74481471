#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "kjit/buffer_types.hpp"
#include "kjit/device_types.hpp"
#include "runtime/arguments.hpp"

// What a launch needs from a back end. Nothing here owns a context, a stream or memory, so it works
// the same in a device worker and in any other process.
namespace kjit::runtime {

using Address = std::uint64_t;
using Stream = void*;  // a CUstream or a hipStream_t; null on the host

inline void* as_pointer(Address address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}
inline Address as_address(const void* pointer) { return reinterpret_cast<Address>(pointer); }

struct Region {
  Address address = 0;
  std::uint64_t bytes = 0;
};

// Conditions that a correct kernel does not notice, but that make a faulty one give wrong results.
struct Perturbation {
  std::uint8_t shared_poison = 0;   // the byte that each block's shared memory starts as
  std::uint32_t thread_order = 0;   // 0 is ascending, 1 is descending, and others seed a shuffle
  std::function<void()> on_wait{};  // called whenever a thread waits for the kernel ahead of it
};

// A loaded kernel, or a library function that is launched like one.
class Function {
 public:
  Function() = default;
  explicit Function(KernelInfo kernel) : kernel_(std::move(kernel)) {}
  virtual ~Function() = default;

  // Absent for a library function.
  const std::optional<KernelInfo>& kernel() const { return kernel_; }

  // Makes any settings that this geometry needs, and throws if it can never launch. After that,
  // several threads may launch with it at once.
  virtual void allow(const Geometry& /*geometry*/) {}

  // Queues the function on `stream`.
  virtual void launch(const Geometry& geometry, Arguments& arguments, Stream stream) = 0;

  // A __constant__ or __device__ variable in the kernel's module.
  virtual std::optional<Region> variable(const std::string& /*lowered_name*/) { return {}; }

  // The fraction of a multiprocessor's threads that the kernel can use; 0 if that is unknown.
  virtual double occupancy(const Geometry& /*geometry*/) { return 0; }

 private:
  std::optional<KernelInfo> kernel_;
};

// Uses one device through the calling thread's current context. A Driver must outlive the functions
// that it loads.
class Driver {
 public:
  explicit Driver(DeviceInfo device) : device_(std::move(device)) {}
  virtual ~Driver() = default;

  const DeviceInfo& device() const { return device_; }

  virtual std::unique_ptr<Function> load(const std::string& binary, const KernelInfo& kernel) = 0;

  // Whether `Geometry::pdl` lets launches overlap.
  virtual bool has_pdl() const { return false; }

  // Queues a copy within the device's memory.
  virtual void copy(Address to, Region from, Stream stream) = 0;
  // Queues the setting of every byte to zero.
  virtual void zero(Region region, Stream stream) = 0;

  // Writes the descriptor for `map`, whose strides are filled in.
  virtual void encode(const TensorMap& /*map*/, ElementType /*type*/, Address /*data*/,
                      void* /*descriptor*/) {
    throw Error(ErrorCode::unsupported, "tensor maps need the cuda back end");
  }

  // Applies to later launches. Only the host back end has this much control, and others ignore it.
  virtual void perturb(const std::optional<Perturbation>& /*perturbation*/) {}

 private:
  DeviceInfo device_;
};

}  // namespace kjit::runtime
