#pragma once

#include <string>
#include <vector>

namespace kjit::backends::cuda {

struct Toolkit {
  // Looks only in KJIT_CUDA_PATH if that is set, and otherwise in the usual places.
  static Toolkit find();

  // The toolkit's library `stem`, such as "libcublas.so". Throws where it has none.
  std::string library(const std::string& stem) const;

  std::string prefix;
  std::string nvrtc;
  std::vector<std::string> include_dirs;
};

}  // namespace kjit::backends::cuda
