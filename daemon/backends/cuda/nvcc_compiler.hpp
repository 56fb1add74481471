#pragma once

#include "daemon/backends/cuda/cubin.hpp"
#include "daemon/backends/cuda/toolkit.hpp"
#include "daemon/compile/compiler.hpp"

namespace kjit::backends::cuda {

// Builds kernels into a cubin, or a launcher into a shared object.
class NvccCompiler final : public compile::Compiler {
 public:
  NvccCompiler();

  protocol::Toolchain describe() const override;
  std::vector<std::string> header_folders() const override {
    return {"offline", "launcher", "cuda", "hip_api", "common"};
  }
  bool takes_host_code() const override { return true; }
  compile::CompileResult compile(const compile::Job& job) override;
  compile::CompileResult adopt(const std::string& binary, const std::string& entry) const override {
    return describe_cubin(binary, entry);
  }

 private:
  std::vector<std::string> command(const compile::Job& job, std::vector<std::string> action) const;
  bool run(const compile::Job& job, std::vector<std::string> action, std::string& log) const;
  compile::CompileResult assemble(const compile::Job& job, const std::string& ptx,
                                  std::span<const std::string> lowered_names,
                                  const std::string& log) const;
  compile::CompileResult build_launcher(const compile::Job& job) const;

  Toolkit toolkit_;
  std::string cxx_;
};

}  // namespace kjit::backends::cuda
