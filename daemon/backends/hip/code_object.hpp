#pragma once

#include <vector>

#include "daemon/compile/elf_file.hpp"
#include "kjit/compile_types.hpp"

namespace kjit::backends::hip {

// Every kernel in the msgpack note of an AMD code object. It throws on damaged input.
std::vector<KernelInfo> describe_code_object(const compile::ElfFile& elf);

}  // namespace kjit::backends::hip
