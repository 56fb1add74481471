#pragma once

#include <memory>

#include "daemon/compile/compiler.hpp"
#include "daemon/compile/host_code.hpp"
#include "daemon/compile/kernel_headers.hpp"
#include "protocol/messages.hpp"

namespace kjit::compile {

// Handles a compile worker's requests, for any back end. It runs the compiler, removes host code
// from the files if that is needed, and records what the result depends on.
class Builder {
 public:
  Builder(Backend backend, std::unique_ptr<Compiler> compiler);

  const protocol::Toolchain& toolchain() const { return toolchain_; }

  protocol::Built build(const protocol::Build& request);

 private:
  bool is_user_file(const std::string& path) const;
  // `compiled` receives every text as the compiler last saw it.
  CompileResult compile_adapting(const protocol::Build& request, FileTracker& files,
                                 Sources& compiled);
  bool depends_on_location(const protocol::Program& program, Sources compiled,
                           const CompileResult& result) const;

  std::unique_ptr<Compiler> compiler_;
  KernelHeaders headers_;
  protocol::Toolchain toolchain_;
};

}  // namespace kjit::compile
