#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cxx/signatures.hpp"

namespace kjit::cxx {

// The numbers and pointers that a type is made of.
struct Layout {
  struct Field {
    std::string type;  // of the number, or of what the pointer points to
    int pointers = 0;
    std::size_t bytes = 1;
    bool is_const = false;  // for a pointer, whether its target is
    std::size_t position = 0;
    std::string name{};  // such as "shape_0_x", for `shape[0].x`
  };

  std::vector<Field> fields{};
  std::size_t bytes = 0;
  std::size_t alignment = 1;
  bool is_struct = false;
  bool is_conditional = false;  // a field is under an #if, so the compiler may see other fields
};

struct KnownTypes {
  // Gives 0 for a type that is not a number.
  std::function<std::size_t(const std::string& type)> bytes_of_number;
  std::map<std::string, std::string> aliases{};  // such as a template's parameters
};

// Follows CUDA's vector types, and the structs among `declarations`, with their arrays, nested
// structs and one base. Returns nothing for any other type, or for one too large to be an argument.
std::optional<Layout> layout_of(const Parameter& declared,
                                const std::vector<Declaration>& declarations, KnownTypes known);

// A sweep file aligns each member to its own size, so it must be given any further padding. That
// becomes fields of one byte, with no name.
std::vector<Layout::Field> fields_with_padding(const Layout& layout);

}  // namespace kjit::cxx
