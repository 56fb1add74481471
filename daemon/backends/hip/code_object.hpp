#pragma once

#include <vector>

#include "daemon/compile/compiler.hpp"
#include "runtime/elf_file.hpp"

namespace kjit::backends::hip {

// Every kernel in the msgpack note of an AMD code object. It throws on damaged input.
std::vector<KernelInfo> describe_code_object(const runtime::ElfFile& elf);

// Describes the kernels with these lowered names. If a name is not a kernel's, the result is a
// compile error.
compile::CompileResult describe_entries(std::string code_object, const std::string& log,
                                        std::span<const std::string> entries,
                                        std::span<const std::string> lowered_names);

}  // namespace kjit::backends::hip
