#include "sweep/results/shared_shapes.hpp"

#include <algorithm>
#include <map>
#include <string>

namespace kjit::sweep {

std::vector<bool> find_shared_shapes(const SweepResult& sweep) {
  std::vector<bool> is_shared(sweep.problems.size());
  std::map<std::string, std::size_t> first_with;
  for (std::size_t i = 0; i < sweep.problems.size(); ++i) {
    Settings shape = sweep.problems[i].values;
    std::ranges::sort(shape, {}, &Setting::name);
    const auto [first, added] = first_with.try_emplace(describe(shape), i);
    if (!added) is_shared[first->second] = is_shared[i] = true;
  }
  return is_shared;
}

}  // namespace kjit::sweep
