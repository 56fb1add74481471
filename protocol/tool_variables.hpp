#pragma once

#include <algorithm>
#include <string_view>

namespace kjit::protocol {

// Whether ncu, compute-sanitizer or `kjit capture` sets this environment variable, to get
// into a program and its children.
inline bool is_set_by_tool(std::string_view variable) {
  const auto prefixes = {
      "CUDA_INJECTION", "NVTX_INJECTION", "NV_COMPUTE_PROFILER", "NV_CUDA_START",  "NV_NSIGHT",
      "NV_SANITIZER",   "NV_TPS",         "NVIDIA-PROCESS",      "NVIDIA_PROCESS", "KJIT_CAPTURE"};
  return std::ranges::any_of(prefixes,
                             [&](const char* prefix) { return variable.starts_with(prefix); });
}

}  // namespace kjit::protocol
