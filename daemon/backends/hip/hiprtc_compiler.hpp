#pragma once

#include "daemon/backends/runtime_compiler_api.hpp"
#include "daemon/compile/compiler.hpp"
#include "runtime/hip/runtime_api.hpp"

namespace kjit::backends::hip {

class HiprtcApi final : public RuntimeCompilerApi {
 public:
  explicit HiprtcApi(const std::string& library)
      : RuntimeCompilerApi(
            library, {"hiprtcGetErrorString", "hiprtcCreateProgram", "hiprtcDestroyProgram",
                      "hiprtcAddNameExpression", "hiprtcCompileProgram", "hiprtcGetProgramLogSize",
                      "hiprtcGetProgramLog", "hiprtcGetLoweredName", "hiprtcGetCodeSize",
                      "hiprtcGetCode"}) {}
};

class HiprtcCompiler final : public compile::Compiler {
 public:
  HiprtcCompiler() : api_(runtime::hip::find_rocm_library("libhiprtc.so")) {}

  protocol::Toolchain describe() const override;
  compile::CompileResult compile(const compile::Job& job) override;

 private:
  HiprtcApi api_;
};

}  // namespace kjit::backends::hip
