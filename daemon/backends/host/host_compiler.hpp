#pragma once

#include "daemon/compile/compiler.hpp"

namespace kjit::backends::host {

// Builds a kernel or a launcher into a shared object with the system's C++ compiler.
class HostCompiler final : public compile::Compiler {
 public:
  HostCompiler();

  protocol::Toolchain describe() const override;
  std::vector<std::string> header_folders() const override {
    return {"host", "launcher", "offline", "emulated", "cuda_api", "hip_api", "torch", "common"};
  }
  compile::CompileResult compile(const compile::Job& job) override;
  std::string translate(std::string text, const CompileOptions& options) const override;

 private:
  std::string cxx_;
};

}  // namespace kjit::backends::host
