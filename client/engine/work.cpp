#include "client/engine/work.hpp"

#include "client/plan/shard.hpp"
#include "client/search/problem_search.hpp"

namespace kjit::sweep {
namespace {

std::vector<Problem> selected(const std::vector<Problem>& problems, const Selection& selection) {
  std::vector<Problem> chosen;
  for (const auto& [ordinal, configurations] : selection)
    chosen.emplace_back(problems.at(ordinal)).only = configurations;
  return chosen;
}

}  // namespace

Work plan_work(const Planning& planning, const AnnounceConstant& announce,
               const std::optional<Shard>& shard, const std::optional<Selection>& selection) {
  const Budget budget = planning.spec.search.budget();
  Work work{list_problems(planning)};
  if (selection) work.problems = selected(work.problems, *selection);
  // A search learns from each result before it picks the next, so its problem cannot be split.
  if (shard) work.problems = problems_of_shard(work.problems, *shard, !budget.is_limited());
  if (!budget.is_limited()) add_all_configurations(planning, announce, work.problems);

  for (const Problem& problem : work.problems) {
    work.configurations += problem.configurations.size();
    std::vector<KernelSpace>& spaces = work.spaces.emplace_back();
    if (budget.is_limited()) spaces = spaces_of(planning, problem);
    for (const KernelSpace& space : spaces)
      work.configurations += ProblemSearch::max_tries(budget, *space.space);
  }
  return work;
}

}  // namespace kjit::sweep
