#include "daemon/backends/cuda/toolkit.hpp"

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "kjit/error.hpp"
#include "runtime/vendor_api.hpp"

namespace kjit::backends::cuda {
namespace {

std::vector<std::string> candidate_prefixes() {
  std::vector<std::string> prefixes = runtime::prefixes_from({"KJIT_CUDA_PATH"});
  if (!prefixes.empty()) return prefixes;
  prefixes = runtime::prefixes_from({"CUDA_HOME", "CUDA_PATH"});
  if (const std::string nvcc = find_program("nvcc"); !nvcc.empty()) {
    prefixes.push_back(parent_path(parent_path(real_path(nvcc))));
  }
  for (const std::string& prefix : runtime::prefixes_from({"CONDA_PREFIX"}))
    prefixes.push_back(prefix);
  prefixes.insert(prefixes.end(),
                  {"/usr/local/cuda", "/opt/cuda", runtime::bundled_prefix("cuda"), "/usr"});
  return prefixes;
}

std::vector<std::string> include_dirs_of(const std::string& prefix) {
  for (const char* folder :
       {"/include", "/targets/x86_64-linux/include", "/targets/sbsa-linux/include"}) {
    const std::string dir = prefix + folder;
    if (!is_file(dir + "/cuda_fp16.h")) continue;
    if (is_directory(dir + "/cccl")) return {dir, dir + "/cccl"};  // CUDA 13 moved CUB there
    return {dir};
  }
  return {};
}

}  // namespace

Toolkit Toolkit::find() {
  const std::vector<std::string> prefixes = candidate_prefixes();
  for (const std::string& prefix : prefixes) {
    if (std::string nvrtc = runtime::find_library({prefix}, "libnvrtc.so"); !nvrtc.empty()) {
      return {prefix, std::move(nvrtc), include_dirs_of(prefix)};
    }
  }
  throw Error(ErrorCode::unavailable,
              concat("no CUDA toolkit: libnvrtc is not under ", join(prefixes, ", "),
                     "; install one, or set KJIT_CUDA_PATH"));
}

std::string Toolkit::library(const std::string& stem) const {
  std::string path = runtime::find_library({prefix}, stem);
  if (path.empty()) {
    throw Error(ErrorCode::unavailable, concat("the CUDA toolkit in ", prefix, " has no ", stem));
  }
  return path;
}

}  // namespace kjit::backends::cuda
