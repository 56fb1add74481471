#pragma once

#include <string>

// Rewrites the parts of the CUDA dialect that no macro can. Lines keep their numbers.
namespace kjit::backends::host {

// C++ has no spelling for `extern __shared__ T name[];`, so it becomes a reference to the
// executor's memory.
std::string rewrite_dynamic_shared(std::string text);

// Starts the body of each kernel that has __launch_bounds__ with a check of the block's size.
// Bounds that come from a macro, or that a directive separates from the body, are not checked.
std::string add_launch_bound_checks(std::string text);

// `kernel<<<grid, block>>>(arguments)` becomes a call of kjit_host::launch.
std::string rewrite_launches(std::string text);

}  // namespace kjit::backends::host
