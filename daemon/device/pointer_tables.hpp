#pragma once

#include <map>
#include <set>

#include "daemon/device/buffer.hpp"
#include "protocol/messages.hpp"

namespace kjit::device {

// Finds the addresses that buffers hold of other buffers. A set-up kernel may have written them, so
// they are found by their values: any aligned 64-bit word that lies within a buffer is an address.
class PointerFinder {
 public:
  PointerFinder(Device& device, std::map<protocol::Handle, Buffer>& buffers)
      : device_(device), buffers_(buffers) {}

  // Call this when a buffer's original may have been written, or a buffer was added or removed.
  void invalidate() { searched_.clear(); }

  // Brings `buffer.pointers()` up to date.
  void search(Buffer& buffer);

 private:
  Device& device_;
  std::map<protocol::Handle, Buffer>& buffers_;
  std::set<const Buffer*> searched_;
};

}  // namespace kjit::device
