#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "daemon/device/arguments.hpp"
#include "kjit/buffer_types.hpp"
#include "kjit/device_types.hpp"

// The running half of a back end. Filling, checking, rotation and timing are written against this.
namespace kjit::device {

using Address = std::uint64_t;

inline void* as_pointer(Address address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}
inline Address as_address(const void* pointer) { return reinterpret_cast<Address>(pointer); }

struct Region {
  Address address = 0;
  std::uint64_t bytes = 0;
};

// A kernel, or a library call that stands in for one.
class Function {
 public:
  virtual ~Function() = default;

  // Queues it on the device's stream.
  virtual void launch(const Geometry& geometry, Arguments& arguments) = 0;

  // A __constant__ or __device__ variable in its module.
  virtual std::optional<Region> variable(const std::string& /*lowered_name*/) { return {}; }

  // The share of a multiprocessor's threads that it can use; 0 where that means nothing.
  virtual double occupancy(const Geometry& /*geometry*/) { return 0; }
};

using Microseconds = std::chrono::duration<double, std::micro>;

// Queues work, and neither waits nor allocates.
using Work = std::function<void()>;

// Runs recorded work, waits, and says how long the timed part took on the device.
using Replay = std::function<Microseconds()>;

// Zeros where the driver does not tell.
struct Clocks {
  unsigned core_mhz = 0;
  unsigned memory_mhz = 0;
  bool throttled = false;
};

// All work goes through one stream, in order. A `fault` leaves the process unusable.
class Device {
 public:
  explicit Device(DeviceInfo info) : info_(std::move(info)) {}
  virtual ~Device() = default;

  const DeviceInfo& info() const { return info_; }

  virtual Address allocate(std::uint64_t bytes) = 0;
  virtual void free(Region region) noexcept = 0;
  virtual std::uint64_t free_bytes() = 0;

  // These two wait.
  virtual void upload(Address to, std::string_view bytes) = 0;
  virtual void download(Address from, std::span<char> bytes) = 0;

  virtual void copy(Address to, Address from, std::uint64_t bytes) = 0;
  virtual void set(Region region, std::uint8_t byte) = 0;
  virtual void synchronize() = 0;
  virtual void* stream() = 0;

  virtual std::unique_ptr<Function> load(const std::string& binary, const KernelInfo& info) = 0;

  // Makes a graph of `untimed` and then `timed`, which may be called again and must outlive it.
  virtual Replay record(const Work& untimed, const Work& timed) = 0;

  // What only some devices have.

  virtual std::unique_ptr<Function> load_vendor_function(const std::string& library,
                                                         const std::string& /*entry*/) {
    throw Error(ErrorCode::unsupported, library + " needs the cuda back end");
  }

  // `map` has its strides filled in.
  virtual void encode(const TensorMap& /*map*/, ElementType /*type*/, Address /*data*/,
                      void* /*descriptor*/) {
    throw Error(ErrorCode::unsupported, "tensor maps need the cuda back end");
  }

  // Host memory that the device can copy to and from at full speed.
  virtual std::shared_ptr<void> allocate_pinned(std::uint64_t bytes) {
    return {::operator new(bytes), [](void* memory) { ::operator delete(memory); }};
  }

  virtual Clocks clocks() { return {}; }

  // How many processes hold the device, this one included.
  virtual std::uint32_t processes() { return 0; }

 private:
  DeviceInfo info_;
};

// Owns device memory.
class Memory {
 public:
  Memory(Device& device, std::uint64_t bytes);
  ~Memory() { device_.free(region_); }
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  Address address() const { return region_.address; }
  const Region& region() const { return region_; }

 private:
  Device& device_;
  Region region_;
};

}  // namespace kjit::device
