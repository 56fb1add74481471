#pragma once

#include <memory>

#include "daemon/compile/compiler.hpp"
#include "daemon/compile/host_code.hpp"
#include "daemon/compile/kernel_headers.hpp"
#include "protocol/messages.hpp"

namespace kjit::compile {

// What a compile worker does with a request, for any back end: it runs the compiler, adapts the
// files if they need it, and works out when the result may be reused.
class Builder {
 public:
  Builder(Backend backend, std::unique_ptr<Compiler> compiler);

  const protocol::Toolchain& toolchain() const { return toolchain_; }

  protocol::Built build(const protocol::Build& request);

 private:
  bool is_users(const std::string& path) const;
  // `compiled` receives every text as the compiler last saw it.
  Product compile_adapting(const protocol::Build& request, FileTracker& files, Sources& compiled);
  bool depends_on_location(const protocol::Program& program, Sources compiled,
                           const Product& product) const;

  std::unique_ptr<Compiler> compiler_;
  KernelHeaders headers_;
  protocol::Toolchain toolchain_;
};

}  // namespace kjit::compile
