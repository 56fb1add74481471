#pragma once

#include <string>
#include <vector>

#include "kjit/compile_types.hpp"

namespace kjit::diagnosis {

// One kernel's SASS from nvdisasm, or its AMD ISA from llvm-objdump. Throws `unavailable`, with
// what to install, if that program is missing or cannot read the binary.
std::string disassemble(Backend backend, const std::string& binary,
                        const std::string& lowered_name);

// For each kind of instruction in the listing, how many there are and the commonest: "128 (FFMA)".
// The first is the total. A kind that the listing lacks has an empty value.
std::vector<NamedValue> instruction_mix(const std::string& listing);

// One kernel's PTX, from a cubin that was compiled with -lineinfo. Empty if it has none.
std::string embedded_ptx(const std::string& cubin, const std::string& lowered_name);

}  // namespace kjit::diagnosis
