#pragma once

#include <string>
#include <vector>

#include "kjit/sweep.hpp"

namespace kjit::diagnosis {

struct ExplainOptions {
  std::vector<std::string> configs{};  // as `choose` takes them
  bool with_machine_code = false;
  bool with_ptx = false;
  // The `kjit run` for ncu to profile, without its --config. If empty, ncu is not used.
  std::vector<std::string> run_command{};
  sweep::RunOptions run{};
};

struct Explanation {
  std::string text{};
  bool all_sound = true;
};

// A table with a column for each configuration. With `compile_only` it has only what the binaries
// show. What a missing tool would have added is left out, with a note.
Explanation explain(const sweep::Sweep& job, const ExplainOptions& options);

}  // namespace kjit::diagnosis
