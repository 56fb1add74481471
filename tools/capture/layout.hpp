#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cxx/declarations.hpp"
#include "tools/capture/members.hpp"

namespace kjit::capture {

// The real type behind each template parameter or alias.
using TypeNames = std::map<std::string, std::string>;

// The numbers and pointers that a parameter is made of.
struct Layout {
  std::vector<Member> members{};
  std::size_t bytes = 0;
  std::size_t alignment = 1;
  bool is_struct = false;
};

// Follows CUDA's vector types, and the structs that `source` defines, with their arrays, nested
// structs and one base. Returns nothing for any other type.
std::optional<Layout> layout_of(const Parameter& declared, Tokens source, const TypeNames& names);

// What an array of `pointee` holds: f32 for float4, for example.
std::optional<ElementType> element_type(const std::string& pointee);

std::size_t bytes_of(const Member& member);

std::string unqualified(const std::string& name);

}  // namespace kjit::capture
