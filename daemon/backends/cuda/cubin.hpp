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

// The same from the cubin alone, which does not tell spills from the rest of the stack.
compile::CompileResult describe_cubin(const std::string& cubin, const std::string& lowered_name);

// The most of each resource that any function in the log of `ptxas -v` uses.
KernelInfo most_resources(std::string_view log);

std::string without_resource_lines(std::string_view log);

}  // namespace kjit::backends::cuda
