#pragma once

#include <string>

#include "kjit/compile_types.hpp"
#include "runtime/elf_file.hpp"

namespace kjit::compile {

// KernelInfo::machine_code. Names, debugging data and other kernels' code are left out.
// `is_self_contained` says that the kernel uses no function or variable outside itself.
std::string hash_machine_code(Backend backend, const runtime::ElfFile& binary,
                              const KernelInfo& kernel, bool is_self_contained);

}  // namespace kjit::compile
