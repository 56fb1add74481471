#pragma once

#include <vector>

#include "kjit/compile_types.hpp"
#include "runtime/elf_file.hpp"

namespace kjit::backends::hip {

// Every kernel in the msgpack note of an AMD code object. It throws on damaged input.
std::vector<KernelInfo> describe_code_object(const runtime::ElfFile& elf);

}  // namespace kjit::backends::hip
