#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "daemon/device/device.hpp"
#include "kjit/measure_types.hpp"
#include "protocol/messages.hpp"

namespace kjit::device {

// What the daemon compiles, through its cache, for each device that is opened.
protocol::Compile builtins_request(const Target& target);

struct Count {
  std::uint64_t count = 0;
  std::uint64_t first = 0;
  double max_error = 0;
  std::uint64_t not_finite = 0;
};

// Launches the kernels of builtins.cu. Those that count return a ticket, so that one wait serves
// many.
class Builtins {
 public:
  using Ticket = std::size_t;

  Builtins(Device& device, std::span<const protocol::Compiled> compiled);

  void fill(Region region, const BufferSpec& spec);
  void read(Region region);

  Ticket compare(Region actual, Address expected, ElementType type, const Tolerance& tolerance);
  // Elements that are all `byte`; given `earlier`, only those that were all `earlier_byte` there.
  Ticket count_marked(Region region, ElementType type, std::uint8_t byte, Address earlier = 0,
                      std::uint8_t earlier_byte = 0);
  Ticket count_other_bytes(Region region, std::uint8_t byte);

  // Waits, and answers every ticket since the last call.
  std::vector<Count> collect();

 private:
  enum Kernel { fill_kernel, compare_kernel, census_kernel, read_kernel };

  Address next_tally();
  void launch(Kernel kernel, std::uint64_t items, runtime::Arguments arguments);

  Device& device_;
  std::vector<std::unique_ptr<Function>> kernels_;
  Memory tallies_;
  std::size_t tickets_ = 0;
};

}  // namespace kjit::device
