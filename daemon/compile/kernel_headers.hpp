#pragma once

#include <string>
#include <vector>

#include "cache/fingerprint.hpp"

namespace kjit::compile {

struct KernelHeaders {
  std::string include_dir;  // relative to the working folder
  cache::Fingerprint fingerprint;
};

// Writes the headers in these folders of daemon/headers into the working folder.
KernelHeaders install_kernel_headers(const std::vector<std::string>& folders);

}  // namespace kjit::compile
