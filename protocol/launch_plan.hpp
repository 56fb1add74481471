#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kjit/buffer_types.hpp"
#include "kjit/device_types.hpp"
#include "protocol/code.hpp"

namespace kjit {

// The steps of one launch, as plain data. A sweep makes a plan for each configuration, a stored
// winner holds one, the protocol carries its steps, and runtime::Launch runs them.
//
// Steps name functions and buffers by id. In a plan an id indexes `functions` or `buffers`. A
// device worker is sent the steps alone, and there the ids are the worker's handles.
struct LaunchPlan {
  using Id = std::uint64_t;

  // A position in an argument that receives a buffer's address, or a tensor map of the buffer.
  struct BufferReference {
    Id buffer = 0;
    std::uint32_t position = 0;  // in the argument's bytes
    std::uint64_t offset_bytes = 0;
    std::optional<TensorMap> tensor_map{};
  };

  struct Argument {
    std::string bytes{};
    std::vector<BufferReference> references{};
  };

  // A __constant__ or __device__ variable that is set from a buffer before the first step.
  struct Symbol {
    std::string name{};
    Id buffer = 0;
  };

  struct Step {
    Id function = 0;
    Geometry geometry{};
    std::vector<Argument> arguments{};
    std::vector<Symbol> symbols{};
    std::vector<Id> early{};   // with `pdl`, the buffers that it may read before it waits
    std::vector<Id> zeroed{};  // the scratch that is set to zeros before it
  };

  std::vector<Step> steps{};
  std::vector<Code> functions{};
  std::vector<std::string> buffers{};  // their names
  // For each step, the type of each argument that is one number. A pointer counts as a u64.
  std::vector<std::vector<std::optional<ElementType>>> argument_types{};

  const Code& code_of(const Step& step) const { return functions.at(step.function); }
};

// The size and alignment of a CUtensorMap.
inline constexpr std::size_t tensor_map_bytes = 128;
inline constexpr std::size_t tensor_map_alignment = 64;

// Lays out `members` as C lays out a struct. Each has `bytes`, `references` and an `alignment`.
template <class Argument>
Argument lay_out_struct(const std::vector<Argument>& members) {
  Argument whole;
  const auto pad_to = [&](std::size_t alignment) {
    whole.bytes.resize((whole.bytes.size() + alignment - 1) / alignment * alignment);
  };
  for (const Argument& member : members) {
    pad_to(member.alignment);
    for (const auto& reference : member.references) {
      whole.references.emplace_back(reference).position +=
          static_cast<std::uint32_t>(whole.bytes.size());
    }
    whole.bytes += member.bytes;
    whole.alignment = std::max(whole.alignment, member.alignment);
  }
  pad_to(whole.alignment);
  return whole;
}

}  // namespace kjit
