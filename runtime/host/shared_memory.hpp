#pragma once

#include <vector>

#include "runtime/driver.hpp"
#include "runtime/elf_file.hpp"

namespace kjit::runtime::host {

// A host kernel's __shared__ variables. Each address is an offset into the thread-local storage of
// the kernel's library.
std::vector<Region> static_shared_memory(const ElfFile& elf);

}  // namespace kjit::runtime::host
