#pragma once

#include <string>

#include "kjit/sweep/results.hpp"

namespace kjit::sweep {

struct Export {
  std::string header;
  std::string summary;  // what its rules cost, and which problems it leaves out
};

// The work of `kjit export`. `name` is for error messages, and `force` accepts winners that the
// program's own build and launches might not run rightly, and CPU times.
Export export_winners(const SweepResult& sweep, const std::string& name, bool force);

}  // namespace kjit::sweep
