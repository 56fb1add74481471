#pragma once

#include <cstdint>
#include <optional>

#include "daemon/device/device.hpp"
#include "kjit/buffer_types.hpp"

namespace kjit::device {

// A device buffer and its copies. Plain launches, uploads and downloads use the original. Checking
// and timing use copies, so that a bad kernel cannot corrupt the data for the next one.
class Buffer {
 public:
  // The size of the guard region on each side of the first copy.
  static constexpr std::uint64_t guard_bytes = 64 << 10;

  Buffer(Device& device, BufferSpec spec);

  const BufferSpec& spec() const { return spec_; }
  std::uint64_t size_bytes() const { return spec_.size_bytes(); }
  Region original() const { return {original_.address(), size_bytes()}; }

  // Allocates room for at least `count` copies. Their contents are undefined.
  void reserve_copies(std::uint32_t count);
  // Makes `count` copies equal to the original.
  void refresh_copies(std::uint32_t count);
  void release_copies() { copies_.reset(); }

  Region copy(std::uint32_t number) const;
  std::uint64_t stride_bytes() const;
  std::uint64_t reserved_bytes() const { return copies_ ? copies_->region().bytes : 0; }

 private:
  Device& device_;
  BufferSpec spec_;
  Memory original_;
  std::optional<Memory> copies_;
};

}  // namespace kjit::device
