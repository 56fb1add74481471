#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/signatures.hpp"
#include "kjit/buffer_types.hpp"

namespace kjit::sweep {

// For each parameter of a kernel: its type if it is floating-point, u64 for any integer or pointer,
// and nothing for a struct or a name that kjit cannot see through.
using ParameterTypes = std::vector<std::optional<ElementType>>;

// As in ParameterTypes.
std::optional<ElementType> type_of(const Parameter& parameter);

// They come from the mangled name. An extern "C" kernel has none, so they come from the
// kernels that its source declares. Empty if they cannot be found.
std::vector<Parameter> parameters_of(const std::string& lowered_name,
                                     const std::vector<Signature>& in_source);

ParameterTypes parameter_types(const std::string& lowered_name,
                               const std::vector<Signature>& in_source);

}  // namespace kjit::sweep
