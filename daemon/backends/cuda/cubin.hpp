#pragma once

#include <span>
#include <string>
#include <string_view>

#include "daemon/compile/compiler.hpp"

namespace kjit::backends::cuda {

// Describes the kernels with these lowered names, from a cubin and the log of `ptxas -v`. The lines
// about resource use are removed from the log. If a name is not a kernel's, the result is a compile
// error.
compile::CompileResult describe_cubin(std::string cubin, std::string_view log,
                                      std::span<const std::string> entries,
                                      std::span<const std::string> lowered_names);

// Whether each of the kernels calls no function and names no variable outside itself. Only then is
// its machine code the same whatever else is in the module.
bool are_self_contained(std::string_view ptx, std::span<const std::string> lowered_names);

}  // namespace kjit::backends::cuda
