#pragma once

#include <vector>

#include "kjit/sweep/dry_run.hpp"
#include "spec/plan/plan.hpp"

namespace kjit::sweep {

std::vector<ProblemCounts> count_configurations(const spec::Planning& planning,
                                                const spec::AnnounceConstant& announce);

}  // namespace kjit::sweep
