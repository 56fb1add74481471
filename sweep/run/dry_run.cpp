#include "sweep/run/dry_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/reject.hpp"
#include "base/text.hpp"
#include "sweep/search/problem_search.hpp"

namespace kjit::sweep {
namespace {

// How many configurations are evaluated to find the most memory that one needs. Each constant takes
// a compile, so a kernel with constants gets fewer.
constexpr std::size_t max_evaluated = 20'000;
constexpr std::size_t max_evaluated_with_constants = 200;

// A dry run must run nothing that the file names, and flags such as -wrapper, -fplugin and -B make
// a compiler do so. These flags only change what the source means.
Code with_language_flags_only(Code code) {
  static const std::vector<std::string> with_values = split(
      "-D -U -I -isystem -include -std --std --define-macro --undefine-macro --include-path "
      "--pre-include",
      ' ');
  static const std::vector<std::string> switches = split(
      "--expt- -expt- --extended-lambda -default-device --use_fast_math -use_fast_math -fshort- "
      "-fpack-struct -fsigned-char -funsigned-char -fconstexpr- -ftemplate-depth -mwavefrontsize",
      ' ');
  if (code.compilation()->compiler == CompilerKind::triton)
    reject("a dry run cannot compile for Triton, which would run the kernel's Python");
  std::vector<std::string>& kept = code.compilation()->flags;
  const std::vector<std::string> flags = std::exchange(kept, {});
  for (auto next = flags.begin(); next != flags.end();) {
    std::vector<std::string> words{*next++};
    if (std::ranges::count(with_values, words[0]) > 0) {
      if (next == flags.end() || next->starts_with('-')) continue;
      words.push_back(*next++);
    }
    const auto starts_flag = [&](const std::string& name) { return words[0].starts_with(name); };
    const bool reads_more_flags = contains(words.back(), "@");
    if (!reads_more_flags && (std::ranges::any_of(with_values, starts_flag) ||
                              std::ranges::any_of(switches, starts_flag)))
      kept.insert(kept.end(), words.begin(), words.end());
  }
  return code;
}

Count count_of(const spec::Space& space) { return {space.size(), space.is_exact()}; }

void count_memory(const spec::Planning& planning, const spec::KernelSpace& space,
                  spec::Problem problem, const spec::AnnounceConstant& announce,
                  KernelCounts& counts) {
  const std::size_t most =
      space.kernel->constants.empty() ? max_evaluated : max_evaluated_with_constants;
  const std::vector<Settings> chosen =
      Search(*space.space, Strategy::random, 0)
          .propose(space.space->size() <= static_cast<double>(most)
                       ? most
                       : std::min<std::size_t>(most, space.space->is_exact() ? 2000 : 200));
  add_configurations(planning, space, chosen, announce, problem);
  for (const spec::Configuration& configuration : problem.configurations)
    counts.memory_bytes = std::max(counts.memory_bytes, configuration.bytes_to_check());
  const bool saw_all =
      counts.left.is_exact && static_cast<double>(chosen.size()) == counts.left.value;
  if (!saw_all)
    counts.notes.push_back(fmt::format("the memory is the most of a sample of {}", chosen.size()));
  if (space.late_conditions.empty() || chosen.empty()) return;
  const double kept =
      std::round(counts.left.value * static_cast<double>(problem.configurations.size()) /
                 static_cast<double>(chosen.size()));
  counts.removals.push_back(
      {join(space.late_conditions, "; ", [](const spec::Expression* one) { return one->source(); }),
       {counts.left.value - kept, saw_all}});
  counts.left = {kept, saw_all};
}

KernelCounts count_kernel(const spec::Planning& planning, const spec::Problem& problem,
                          const spec::KernelSpace& space, const spec::AnnounceConstant& announce) {
  std::vector<const spec::Expression*> applied;
  // A parameter's range may have no value without the condition that guards it.
  const auto count_so_far = [&]() -> std::optional<Count> {
    try {
      if (applied == space.conditions) return count_of(*space.space);
      return count_of(
          spec::Space(planning, problem.values, *space.kernel, applied, !space.space->is_exact()));
    } catch (const FileError&) {
      return std::nullopt;
    }
  };
  KernelCounts counts{space.kernel->name};
  std::optional<Count> before = count_so_far();
  counts.raw = before.value_or(Count{space.space->size(), false});
  for (const spec::Expression* condition : space.conditions) {
    applied.push_back(condition);
    const std::optional<Count> after = count_so_far();
    if (before && after)
      counts.removals.push_back(
          {condition->source(),
           {std::max(before->value - after->value, 0.0), before->is_exact && after->is_exact}});
    before = after;
  }
  counts.left = count_of(*space.space);
  count_memory(planning, space, problem, announce, counts);
  counts.planned = std::min(ProblemSearch::max_tries(planning.spec.search.budget(), *space.space),
                            static_cast<std::size_t>(std::min(counts.left.value, 1e18)));
  if (space.unmet) counts.notes.push_back("it would be skipped: " + *space.unmet);
  if (space.kernel->program.run_error)
    counts.notes.emplace_back(space.kernel->program.run_error->what());
  if (!planning.spec.search.budget().is_limited() && counts.left.value > spec::max_listed)
    counts.notes.emplace_back("that is too many to try them all; give --budget");
  return counts;
}

}  // namespace

std::vector<ProblemCounts> count_configurations(const spec::Planning& given,
                                                const spec::AnnounceConstant& announce_as_given) {
  spec::Planning planning = given;
  planning.evaluate_constant = [&](const Code& code) {
    return given.evaluate_constant(with_language_flags_only(code));
  };
  const spec::AnnounceConstant announce = [&](const Code& code) {
    announce_as_given(with_language_flags_only(code));
  };
  std::vector<ProblemCounts> all;
  for (const spec::Problem& problem : list_problems(planning)) {
    ProblemCounts& counts = all.emplace_back(ProblemCounts{problem.name, problem.values, {}});
    for (const spec::KernelSpace& space : spaces_of(planning, problem))
      counts.kernels.push_back(count_kernel(planning, problem, space, announce));
  }
  return all;
}

}  // namespace kjit::sweep
