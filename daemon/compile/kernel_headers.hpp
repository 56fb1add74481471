#pragma once

#include <string>
#include <vector>

#include "cache/fingerprint.hpp"
#include "kjit/compile_types.hpp"

namespace kjit::compile {

struct KernelHeaders {
  std::string include_dir;  // relative to the working folder
  cache::Fingerprint fingerprint;
};

// Writes the headers that kjit gives this back end's kernels into the working folder.
KernelHeaders install_kernel_headers(Backend backend);

}  // namespace kjit::compile
