#pragma once

#include <map>
#include <optional>

#include "runtime/driver.hpp"
#include "tools/capture/injected/apis.hpp"

namespace kjit::capture {

// The program's device memory, as it is at one launch.
class Allocations {
 public:
  explicit Allocations(const InspectionApi& api) : api_(api) {}

  bool is_device_address(runtime::Address address) const;

  // The storage of the PyTorch tensor that holds this address, or else the driver's allocation.
  std::optional<runtime::Region> containing(runtime::Address address);

 private:
  // PyTorch divides each of the driver's allocations into blocks.
  struct Block {
    std::uint64_t bytes;
    std::uint64_t used_bytes;
  };
  static std::map<runtime::Address, Block> pytorch_blocks();

  const InspectionApi& api_;
  std::optional<std::map<runtime::Address, Block>> blocks_;
};

}  // namespace kjit::capture
