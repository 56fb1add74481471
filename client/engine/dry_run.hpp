#pragma once

#include <vector>

#include "client/plan/plan.hpp"
#include "kjit/sweep/dry_run.hpp"

namespace kjit::sweep {

std::vector<ProblemCounts> count_configurations(const Planning& planning,
                                                const AnnounceConstant& announce);

}  // namespace kjit::sweep
