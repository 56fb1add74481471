#pragma once

#include <string>
#include <vector>

#include "kjit/sweep/dry_run.hpp"

namespace kjit::report {

std::string render_dry_run(const std::vector<sweep::ProblemCounts>& problems);
std::string dry_run_to_json(const std::vector<sweep::ProblemCounts>& problems);

}  // namespace kjit::report
