#pragma once

#include <functional>
#include <string>

#include "kjit/sweep.hpp"

namespace kjit::diagnosis {

struct ForegroundOptions {
  std::string config{};
  std::string dump_folder{};  // for the actual and expected outputs; none if empty
  sweep::RunOptions run{};
};

// Launches one configuration once, in this process, where a debugger or a profiler sees it. A
// device worker supplies the inputs and the reference. Prints what it finds, and returns whether
// the configuration passed.
bool run_in_foreground(const sweep::Sweep& job, const ForegroundOptions& options,
                       const std::function<void(const std::string& line)>& print);

}  // namespace kjit::diagnosis
