#pragma once

#include <memory>

#include "daemon/compile/compiler.hpp"
#include "daemon/compile/kernel_headers.hpp"
#include "daemon/compile/sources.hpp"
#include "protocol/messages.hpp"

namespace kjit::worker {

// Handles a compile worker's requests, for any compiler. It compiles each one, and records what the
// result depends on.
class Builder {
 public:
  explicit Builder(std::unique_ptr<compile::Compiler> compiler);

  const protocol::Toolchain& toolchain() const { return toolchain_; }

  protocol::Built build(const protocol::Build& request);

 private:
  bool depends_on_location(const protocol::Program& program, compile::Sources compiled,
                           const compile::CompileResult& result) const;

  std::unique_ptr<compile::Compiler> compiler_;
  compile::KernelHeaders headers_;
  protocol::Toolchain toolchain_;
};

}  // namespace kjit::worker
