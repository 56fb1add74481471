#pragma once

#include <string>
#include <vector>

namespace kjit::runtime::cuda {

// The folders where a CUDA toolkit may be, best first, apart from Python's packages.
// KJIT_CUDA_PATH replaces all the others.
std::vector<std::string> toolkit_prefixes();

// One of the toolkit's programs, such as nvdisasm, from PATH or a toolkit. Empty if there is none.
std::string find_tool(const std::string& name);

}  // namespace kjit::runtime::cuda
