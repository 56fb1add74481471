#pragma once

#include <optional>
#include <string>

#include "sweep/compile/compiled_kernels.hpp"

namespace kjit::sweep {

// Compiles one configuration of each kernel, the same one in every shard; see CodeDigests.
CodeDigests find_code_digests(const spec::Planning& planning, CompiledKernels& kernels);

// A kernel or a file that both know, and that has different digests in the two.
std::optional<std::string> differing_digest(const CodeDigests& some, const CodeDigests& others);

// A kernel whose code here differs from what it was in the shard. This needs no device. It finds
// nothing where the compiler here is not the shard's.
std::optional<std::string> kernel_changed_since(const spec::SweepSpec& spec,
                                                const SweepResult& shard);

}  // namespace kjit::sweep
