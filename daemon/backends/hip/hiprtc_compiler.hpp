#pragma once

#include "daemon/backends/hip/apis.hpp"
#include "daemon/compile/compiler.hpp"

namespace kjit::backends::hip {

class HiprtcCompiler final : public compile::Compiler {
 public:
  HiprtcCompiler() : api_(find_rocm_library("libhiprtc.so")) {}

  protocol::Toolchain describe() const override;
  compile::Product compile(const compile::Job& job) override;

 private:
  HiprtcApi api_;
};

}  // namespace kjit::backends::hip
