#pragma once

#include "base/fd.hpp"
#include "base/process.hpp"
#include "daemon/compile/compiler.hpp"

namespace kjit::backends::host {

// KJIT_CXX, or the first of c++, g++ and clang++ on PATH.
std::string find_cxx();

// Builds a kernel into a shared object with the system's C++ compiler.
class HostCompiler final : public compile::Compiler {
 public:
  HostCompiler();

  protocol::Toolchain describe() const override;
  compile::CompileResult compile(const compile::Job& job) override;
  std::string translate(std::string text) const override;

 private:
  Output run_tracked(std::vector<std::string> arguments, compile::FileTracker& files) const;

  std::string cxx_;
  Fd preload_;
};

}  // namespace kjit::backends::host
