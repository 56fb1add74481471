#include "runtime/cuda/toolkits.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/process.hpp"
#include "runtime/vendor_api.hpp"

namespace kjit::runtime::cuda {

std::vector<std::string> toolkit_prefixes() {
  std::vector<std::string> prefixes = prefixes_from({"KJIT_CUDA_PATH"});
  if (!prefixes.empty()) return prefixes;
  prefixes = prefixes_from({"CUDA_HOME", "CUDA_PATH"});
  if (const std::string nvcc = find_program("nvcc"); !nvcc.empty())
    prefixes.push_back(parent_path(parent_path(real_path(nvcc))));
  for (const std::string& prefix : prefixes_from({"CONDA_PREFIX"})) prefixes.push_back(prefix);
  prefixes.insert(prefixes.end(), {"/usr/local/cuda", "/opt/cuda", bundled_prefix("cuda"), "/usr"});
  return prefixes;
}

std::string find_tool(const std::string& name) {
  std::vector<std::string> places{name};
  for (const std::string& prefix : toolkit_prefixes())
    places.push_back(fmt::format("{}/bin/{}", prefix, name));
  for (const std::string& prefix : prefixes_from({"CUDA_HOME"}))
    places.insert(places.begin(), fmt::format("{}/bin/{}", prefix, name));
  for (const std::string& place : places) {
    if (std::string path = find_program(place); !path.empty()) return path;
  }
  return "";
}

}  // namespace kjit::runtime::cuda
