#pragma once

#include <functional>
#include <span>
#include <vector>

#include "protocol/launch_plan.hpp"
#include "runtime/driver.hpp"

namespace kjit::runtime {

// A buffer at one address.
struct BoundBuffer {
  const BufferSpec& spec;
  Address address;
};

// These look up the ids in a plan's steps. They throw for an unknown id.
using FindFunction = std::function<Function&(LaunchPlan::Id)>;
using FindBuffer = std::function<BoundBuffer(LaunchPlan::Id)>;

// The steps of a plan, checked against their kernels and the device, and ready for any stream. The
// steps and their functions must outlive the Launch.
class Launch {
 public:
  // One step, for one set of addresses.
  struct PackedStep {
    Arguments arguments;
    std::vector<Region> zeroed;
  };
  using Packed = std::vector<PackedStep>;

  // Symbols will be set from the addresses that `find_buffer` gives here.
  Launch(Driver& driver, std::span<const LaunchPlan::Step> steps, const FindFunction& find_function,
         const FindBuffer& find_buffer);

  // Writes addresses and tensor maps into the arguments. It reuses the memory of `packed`.
  void pack(const FindBuffer& find_buffer, Packed& packed) const;

  // One place in the packed arguments that holds a buffer's address, or a tensor map of it.
  struct Patch {
    std::size_t step;
    std::size_t argument;
    LaunchPlan::BufferReference reference;  // with its map's strides filled in
    ElementType type;
    bool is_zeroed = false;  // if so, `argument` counts among the zeroed buffers
  };
  std::vector<Patch> patches(const FindBuffer& find_buffer) const;

  // Points arguments that are packed already at another address. It allocates nothing.
  void apply(const Patch& patch, Address address, Packed& packed) const;

  void set_symbols(Stream stream) const;
  // The same from other addresses, indexed by buffer id.
  void set_symbols(std::span<const Address> addresses, Stream stream) const;
  void run(Packed& packed, Stream stream) const;
  // The two parts of one step.
  void zero_scratch(std::size_t step, const Packed& packed, Stream stream) const;
  void run_step(std::size_t step, Packed& packed, Stream stream) const;

  // The size of the step with the most threads. Zeros if every step is a library function.
  struct Size {
    std::uint64_t blocks = 0;
    double occupancy = 0;
  };
  Size size() const;

 private:
  struct SymbolCopy {
    Address to;
    Region from;
    LaunchPlan::Id buffer;
  };

  void add_symbol(Function& function, const LaunchPlan::Symbol& symbol, const BoundBuffer& buffer);
  bool needs_wide_layout(std::size_t step, std::size_t argument) const;
  void pack(const LaunchPlan::Argument& argument, const FindBuffer& find_buffer,
            Arguments& arguments) const;

  Driver& driver_;
  std::span<const LaunchPlan::Step> steps_;
  std::vector<Function*> functions_;  // one for each step
  std::vector<SymbolCopy> symbols_;
};

}  // namespace kjit::runtime
