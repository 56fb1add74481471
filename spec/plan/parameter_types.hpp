#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cxx/signatures.hpp"
#include "kjit/buffer_types.hpp"

namespace kjit::spec {

// For each parameter of a kernel: its type if it is floating-point, u64 for any integer or pointer,
// and nothing for a struct or a name that kjit cannot see through.
using ParameterTypes = std::vector<std::optional<ElementType>>;

ParameterTypes types_of(const std::vector<cxx::Parameter>& parameters);

// They come from the mangled name. An extern "C" kernel has none, so they come from the kernels
// that its source declares. Empty if they cannot be found.
std::vector<cxx::Parameter> parameters_of(const std::string& lowered_name,
                                          const std::vector<cxx::Signature>& in_source);

// Integers of one size stand for each other. PyTorch has few operations on unsigned ones, so packed
// data usually comes in signed ones.
bool can_stand_for(ElementType given, ElementType expected);

// Whether a pointer to `declared` may be given a tensor. Kernels read packed data of any type
// through `char` and the unsigned integers.
bool can_point_to(ElementType declared, std::optional<ElementType> tensor);

}  // namespace kjit::spec
