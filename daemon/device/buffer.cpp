#include "daemon/device/buffer.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace kjit::device {
namespace {

constexpr std::uint64_t copy_alignment = 1024;

std::uint64_t checked_size(const BufferSpec& spec, const DeviceInfo& device) {
  if (spec.count == 0) {
    throw Error(ErrorCode::invalid_argument, concat("the buffer ", spec.name, " has no elements"));
  }
  if (spec.count > device.memory_bytes / size_of(spec.type)) {
    throw Error(ErrorCode::out_of_memory, concat("the buffer ", spec.name, ", of ", spec.count,
                                                 " elements, is larger than the device's ",
                                                 describe_bytes(device.memory_bytes)));
  }
  return spec.size_bytes();
}

}  // namespace

Memory::Memory(Device& device, std::uint64_t bytes) : device_(device), region_{0, bytes} {
  try {
    region_.address = device.allocate(bytes);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
    throw Error(error.code(),
                concat("out of device memory: ", describe_bytes(bytes), " are needed and ",
                       describe_bytes(device.free_bytes()), " are free"));
  }
}

Buffer::Buffer(Device& device, BufferSpec spec)
    : device_(device),
      spec_(std::move(spec)),
      original_(device, checked_size(spec_, device.info())) {}

std::uint64_t Buffer::stride_bytes() const {
  return (size_bytes() + copy_alignment - 1) / copy_alignment * copy_alignment;
}

void Buffer::reserve_copies(std::uint32_t count) {
  const std::uint64_t needed = count * stride_bytes() + 2 * guard_bytes;
  if (reserved_bytes() >= needed) return;
  copies_.reset();
  copies_.emplace(device_, needed);
}

void Buffer::refresh_copies(std::uint32_t count) {
  reserve_copies(count);
  device_.copy(copy(0).address, original_.address(), size_bytes());
  for (std::uint32_t done = 1; done < count; done *= 2) {
    device_.copy(copy(done).address, copy(0).address,
                 std::min(done, count - done) * stride_bytes());
  }
}

Region Buffer::copy(std::uint32_t number) const {
  return {copies_.value().address() + guard_bytes + number * stride_bytes(), size_bytes()};
}

}  // namespace kjit::device
