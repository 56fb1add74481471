#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "protocol/channel.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {

// `full` under scripts/stress, and otherwise `quick`.
int stress_size(int quick, int full);

bool is_running(pid_t pid);
std::size_t open_descriptors(pid_t pid);

// For tests of the daemon as a process.
class Stress : public Sandbox {
 protected:
  // Live processes that this sandbox led to, by name: "kjitd", "kjit-compile", "kjit-device".
  std::vector<pid_t> processes(const std::string& name = "") const;

  void start_daemon(std::vector<std::string> options);

  // Past the handshake.
  protocol::Channel raw_client();

  // It writes `value` to its one argument.
  static Source source_for(int value);
  static Kernel compile_for(Client& through, int value, Backend backend = Backend::host);
  static int run(Device& device, const Kernel& kernel);

  static std::vector<std::string> scratch_folders();
};

}  // namespace kjit::test
