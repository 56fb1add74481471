#pragma once

#include <string>
#include <vector>

#include "daemon/compile/compiler.hpp"

// A launcher is a host function of the user's. It is built into a shared object that exports
// kjit_launch, which headers/launcher/kjit/launcher.h defines.
namespace kjit::compile {

// Throws if the entry is not a function and its argument types, such as "run<64>(f32*, i32,
// stream)".
std::string launcher_unit(const Job& job);

// For GCC or Clang, and for the linker. With them, only what the launcher uses is kept, so the rest
// of the file may need libraries that are not there.
std::vector<std::string> launcher_options();
std::vector<std::string> launcher_link_options();

// Completes `info`, which has the log and any resources.
CompileResult built_launcher(const Job& job, std::string binary, KernelInfo info);

}  // namespace kjit::compile
