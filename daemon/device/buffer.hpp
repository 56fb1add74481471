#pragma once

#include <cstdint>
#include <optional>

#include "daemon/device/device.hpp"
#include "kjit/buffer_types.hpp"

namespace kjit::device {

// The original is what plain launches, uploads and downloads touch. Checking and timing run on
// copies, so a bad kernel cannot spoil the data for the next.
class Buffer {
 public:
  // On each side of the first copy.
  static constexpr std::uint64_t guard_bytes = 64 << 10;

  Buffer(Device& device, BufferSpec spec);

  const BufferSpec& spec() const { return spec_; }
  std::uint64_t size_bytes() const { return spec_.size_bytes(); }
  Region original() const { return {original_.address(), size_bytes()}; }

  // Room for at least `count` copies, whose contents are undefined.
  void reserve_copies(std::uint32_t count);
  // Makes that many equal to the original.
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
