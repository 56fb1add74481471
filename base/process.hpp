#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace kjit {

// A program to run. No shell ever sees it.
struct Command {
  std::vector<std::string> arguments{};                   // the first is the program's path
  std::optional<std::vector<std::string>> environment{};  // NAME=VALUE; inherited if absent
  std::string directory{};                                // inherited if empty
  // {ours, the child's number for it}. The child gets no others, and /dev/null for 0 to 2.
  std::vector<std::pair<int, int>> descriptors{};
  bool own_process_group = false;
  std::string executable{};  // where it differs from arguments[0]
};

pid_t spawn(const Command& command);

// Waits for a child, and returns its status as waitpid gives it.
int wait_for_exit(pid_t pid);

// "exited with status 3", "was killed by signal 11 (Segmentation fault)"
std::string describe_exit(int status);

// The children of its main thread; none where it has gone.
std::vector<pid_t> children_of(pid_t pid);

// Of the process alone; 0 where it has gone.
std::uint64_t resident_bytes(pid_t pid);

struct Output {
  int status = 0;    // as waitpid gives it
  std::string text;  // standard output and standard error
};

Output run_and_capture(Command command);

// Empty where unset.
std::string environment_variable(const char* name);

// `fallback` where unset. Throws where it is not a whole number from 1 to `most`.
std::uint64_t number_in_environment(const char* name, std::uint64_t fallback, std::uint64_t most);

std::vector<std::string> current_environment();

// How many cores this process may run on.
unsigned usable_cores();

// The path of a program on PATH, or empty.
std::string find_program(const std::string& name);

}  // namespace kjit
