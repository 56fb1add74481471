#pragma once

#include <vector>

#include "kjit/sweep/dry_run.hpp"
#include "spec/plan/plan.hpp"

namespace kjit::sweep {

std::vector<ProblemCounts> count_configurations(const Planning& planning,
                                                const AnnounceConstant& announce);

}  // namespace kjit::sweep
