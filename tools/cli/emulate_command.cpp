#include <cstdlib>

#include "base/file_kind.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/reject.hpp"
#include "protocol/emulation.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/output.hpp"

namespace kjit::cli {

int run(const EmulateCommand& command) {
  std::vector<std::string> arguments = command.command;
  arguments[0] = find_program(arguments[0]);
  if (arguments[0].empty()) reject("cannot find the program {}", command.command[0]);
  ::setenv(protocol::emulated_gpu_variable, command.arch.c_str(), 1);
  if (!command.profile.empty()) {
    require_output(command.profile, FileKind::json);
    ::setenv(protocol::emulator_profile_variable,
             resolve_path(current_directory(), command.profile).c_str(), 1);
  }
  std::vector<std::string> environment = current_environment();
  protocol::preload_emulator_if_asked(environment);
  replace_process(arguments, environment);
}

}  // namespace kjit::cli
