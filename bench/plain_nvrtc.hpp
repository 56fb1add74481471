#pragma once

#include <nvrtc.h>

#include <string>
#include <vector>

#include "kjit/error.hpp"

namespace kjit::bench {

// NVRTC as a harness would call it: one program for one kernel, and nothing kept. Returns the
// cubin.
inline std::string compile_plainly(const std::string& text, const std::string& entry,
                                   const std::string& arch) {
  const std::string target = "-arch=" + arch;
  std::vector<const char*> options{target.c_str(), "-I" KJIT_CUDA_INCLUDE_DIR,
                                   "-I" KJIT_CUDA_INCLUDE_DIR "/cccl"};
  int major = 0;
  int minor = 0;
  nvrtcVersion(&major, &minor);
  if (100 * major + minor >= 1209) options.push_back("--no-cache");
  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, text.c_str(), "kernel.cu", 0, nullptr, nullptr);
  nvrtcAddNameExpression(program, entry.c_str());
  if (nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data()) !=
      NVRTC_SUCCESS) {
    throw Error(ErrorCode::compile_error, "NVRTC rejects " + entry);
  }
  std::size_t size = 0;
  nvrtcGetCUBINSize(program, &size);
  std::string cubin(size, '\0');
  nvrtcGetCUBIN(program, cubin.data());
  nvrtcDestroyProgram(&program);
  return cubin;
}

}  // namespace kjit::bench
