#pragma once

#include <optional>

#include "daemon/backends/cuda/compiler_apis.hpp"
#include "daemon/backends/cuda/cubin.hpp"
#include "daemon/backends/cuda/precompiled_header.hpp"
#include "daemon/backends/cuda/toolkit.hpp"
#include "daemon/compile/compiler.hpp"

namespace kjit::backends::cuda {

class NvrtcCompiler final : public compile::Compiler {
 public:
  NvrtcCompiler();

  protocol::Toolchain describe() const override;
  std::vector<std::string> header_folders() const override {
    return {"nvrtc", "cuda", "rtc", "cuda_api", "hip_api", "torch", "common"};
  }
  compile::CompileResult compile(const compile::Job& job) override;
  compile::CompileResult adopt(const std::string& binary, const std::string& entry) const override {
    return describe_cubin(binary, entry);
  }
  std::string translate(std::string text, const CompileOptions& options) const override;

 private:
  RuntimeProgram program_for(const compile::Job& job, std::string unit) const;
  std::optional<compile::CompileResult> compile_precompiled(const compile::Job& job);
  compile::CompileResult run(const compile::Job& job, RuntimeProgram& program,
                             std::string pch_option);
  compile::CompileResult assemble(const compile::Job& job);

  Toolkit toolkit_;
  NvrtcApi api_;
  int major_ = 0;
  int minor_ = 0;
  std::optional<JitLinkApi> linker_;  // loaded for the first PTX source
  PrecompiledHeader precompiled_;
};

}  // namespace kjit::backends::cuda
