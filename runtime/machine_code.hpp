#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kjit/compile_types.hpp"
#include "runtime/elf_file.hpp"

namespace kjit::runtime {

// The bytes of `binary` that decide what a kernel does. Names, debugging data and other kernels'
// code are left out. `is_self_contained` says that the kernel uses no function or variable outside
// itself.
std::vector<std::string_view> machine_code_of(Backend backend, const ElfFile& binary,
                                              const KernelInfo& kernel, bool is_self_contained);

}  // namespace kjit::runtime
