#include "sweep/run/work.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "spec/plan/shard.hpp"
#include "sweep/search/problem_search.hpp"

namespace kjit::sweep {
namespace {

std::vector<spec::Problem> selected(const std::vector<spec::Problem>& problems,
                                    const Selection& selection) {
  std::vector<spec::Problem> chosen;
  for (const auto& [ordinal, configurations] : selection)
    chosen.emplace_back(problems.at(ordinal)).only = configurations;
  return chosen;
}

// Before any condition that needs a compiled constant.
double count_included(const spec::Problem& problem, const std::vector<spec::KernelSpace>& spaces) {
  if (problem.only) return static_cast<double>(problem.only->size());
  double size = 0;
  for (const spec::KernelSpace& space : spaces) size += space.space->size();
  return std::ceil(size / static_cast<double>(problem.shard.count));
}

void require_room(const spec::Planning& planning, double configurations, const char* advice) {
  if (configurations > spec::max_held)
    spec::Location{planning.spec.path}.fail(
        fmt::format("one run can try at most {} configurations; {}", spec::max_held, advice));
}

void plan_searches(const spec::Planning& planning, Work& work) {
  const spec::Budget budget = planning.spec.search.budget();
  double asked_for = 0;
  for (const spec::Problem& problem : work.problems) {
    for (const spec::KernelSpace& space : work.spaces.emplace_back(spaces_of(planning, problem))) {
      work.configurations += ProblemSearch::max_tries(budget, *space.space);
      if (budget.count && !budget.duration && !budget.fraction)
        asked_for += std::min(static_cast<double>(*budget.count), space.space->size());
    }
    require_room(planning, asked_for, "lower --budget, which is for each kernel on each problem");
  }
}

void plan_all(const spec::Planning& planning, const spec::AnnounceConstant& announce,
              bool compile_only, Work& work) {
  work.spaces = listable_spaces(planning, work.problems);
  double count = 0;
  for (std::size_t i = 0; i < work.problems.size(); ++i)
    count += count_included(work.problems[i], work.spaces[i]);
  work.is_in_batches = compile_only && count > compile_batch_size;
  if (work.is_in_batches) {
    work.configurations = static_cast<std::size_t>(count);
    return;
  }
  require_room(planning, count, "split them with --shard or --slurm, or search them with --budget");
  add_all_configurations(planning, announce, work.spaces, work.problems);
  work.spaces.assign(work.problems.size(), {});
  for (const spec::Problem& problem : work.problems)
    work.configurations += problem.configurations.size();
}

}  // namespace

Work plan_work(const spec::Planning& planning, const spec::AnnounceConstant& announce,
               const std::optional<Shard>& shard, const std::optional<Selection>& selection,
               bool compile_only) {
  const spec::Budget budget = planning.spec.search.budget();
  Work work{list_problems(planning)};
  if (selection) work.problems = selected(work.problems, *selection);
  // A search learns from each result before it picks the next, so its problem cannot be split.
  if (shard) work.problems = problems_of_shard(work.problems, *shard, !budget.is_limited());
  if (budget.is_limited()) {
    plan_searches(planning, work);
  } else {
    plan_all(planning, announce, compile_only, work);
  }
  return work;
}

}  // namespace kjit::sweep
