#pragma once

#include <span>
#include <string>
#include <string_view>

#include "protocol/messages.hpp"

namespace kjit::backends::cuda {

bool is_ptx(const protocol::Program& program);

// Whether each of the kernels calls no function and names no variable outside itself. Only then is
// its machine code the same whatever else is in the module.
bool are_self_contained(std::string_view ptx, std::span<const std::string> lowered_names);

// Removes a variable that points to a kernel, and returns the kernel's lowered name. Returns an
// empty string if the variable points to anything else.
std::string take_kernel_pointer(std::string& ptx, std::string_view variable);

}  // namespace kjit::backends::cuda
