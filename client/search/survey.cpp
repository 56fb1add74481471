#include "client/search/survey.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "client/report/terminal.hpp"
#include "client/search/explorer.hpp"
#include "client/sweep/json.hpp"

namespace kjit::sweep {
namespace {

// For the memory, of a larger space. Constants take a compile each, so with those it is fewer.
constexpr std::size_t max_evaluated = 20'000;
constexpr std::size_t max_evaluated_with_constants = 200;

Count count_of(const Space& space) { return {space.size(), space.is_exact()}; }

// Each buffer has an original and a working copy, and each compared output its expected values.
std::uint64_t memory_of(const Configuration& configuration) {
  std::uint64_t bytes = 0;
  for (const auto& [name, buffer] : configuration.buffers)
    bytes += (configuration.expected.contains(name) ? 3 : 2) * buffer.spec.size_bytes();
  return bytes;
}

void survey_memory(const Planning& planning, const KernelSpace& space, Problem problem,
                   const AnnounceConstant& announce, KernelSurvey& survey) {
  const std::size_t most =
      space.kernel->constants.empty() ? max_evaluated : max_evaluated_with_constants;
  const std::vector<Settings> chosen = Search(*space.space, Strategy::random, 0)
                                           .propose(space.space->size() <= static_cast<double>(most)
                                                        ? most
                                                        : std::min<std::size_t>(most, 2000));
  add_configurations(planning, space, chosen, announce, problem);
  for (const Configuration& configuration : problem.configurations)
    survey.memory_bytes = std::max(survey.memory_bytes, memory_of(configuration));
  const bool saw_all =
      survey.left.is_exact && static_cast<double>(chosen.size()) == survey.left.value;
  if (!saw_all)
    survey.notes.push_back(concat("the memory is the most of a sample of ", chosen.size()));
  if (space.late_conditions.empty() || chosen.empty()) return;
  const double kept =
      std::round(survey.left.value * static_cast<double>(problem.configurations.size()) /
                 static_cast<double>(chosen.size()));
  survey.removals.push_back(
      {join(space.late_conditions, "; ", [](const Expression* one) { return one->source(); }),
       {survey.left.value - kept, saw_all}});
  survey.left = {kept, saw_all};
}

KernelSurvey survey_kernel(const Planning& planning, const Problem& problem,
                           const KernelSpace& space, const AnnounceConstant& announce) {
  std::vector<const Expression*> applied;
  // A parameter's range may have no value without the condition that guards it.
  const auto count_so_far = [&]() -> std::optional<Count> {
    try {
      if (applied == space.conditions) return count_of(*space.space);
      return count_of(Space(planning, problem.values, *space.kernel, applied));
    } catch (const FileError&) {
      return std::nullopt;
    }
  };
  KernelSurvey survey{space.kernel->name};
  std::optional<Count> before = count_so_far();
  survey.raw = before.value_or(Count{space.space->size(), false});
  for (const Expression* condition : space.conditions) {
    applied.push_back(condition);
    const std::optional<Count> after = count_so_far();
    if (before && after)
      survey.removals.push_back(
          {condition->source(),
           {std::max(before->value - after->value, 0.0), before->is_exact && after->is_exact}});
    before = after;
  }
  survey.left = count_of(*space.space);
  survey_memory(planning, space, problem, announce, survey);
  survey.planned = std::min(Explorer::allowance(planning.spec.search.budget(), *space.space),
                            static_cast<std::size_t>(std::min(survey.left.value, 1e18)));
  if (space.unmet) survey.notes.push_back("it would be skipped: " + *space.unmet);
  if (space.kernel->program.obstacle)
    survey.notes.emplace_back(space.kernel->program.obstacle->what());
  if (!planning.spec.search.budget().is_limited() && survey.left.value > max_listed)
    survey.notes.emplace_back("that is too many to try them all; give --budget");
  return survey;
}

std::string spelled(const Count& count) {
  if (!count.is_exact || count.value > 1e15) return fmt::format("about {:.2g}", count.value);
  std::string digits = fmt::format("{:.0f}", count.value);
  for (auto place = std::ssize(digits) - 3; place > 0; place -= 3) digits.insert(place, ",");
  return digits;
}

Json number_of(const Count& count) {
  return count.value < 1e15 ? Json(std::llround(count.value)) : Json(count.value);
}

}  // namespace

std::vector<ProblemSurvey> survey_sweep(const Planning& planning,
                                        const AnnounceConstant& announce) {
  std::vector<ProblemSurvey> surveys;
  for (const Problem& problem : list_problems(planning)) {
    ProblemSurvey& survey = surveys.emplace_back(ProblemSurvey{problem.name, problem.values, {}});
    for (const KernelSpace& space : spaces_of(planning, problem))
      survey.kernels.push_back(survey_kernel(planning, problem, space, announce));
  }
  return surveys;
}

std::string render_survey(const std::vector<ProblemSurvey>& problems) {
  std::string text;
  Count total;
  std::uint64_t memory_bytes = 0;
  for (const auto& [name, values, kernels] : problems) {
    text += concat(trim(concat(name, " ", describe(values))), "\n");
    for (const KernelSurvey& kernel : kernels) {
      report::Table table({">" + spelled(kernel.raw), "combinations of " + kernel.kernel});
      for (const auto& [condition, removed] : kernel.removals)
        table.add({spelled(removed), "removed by " + condition});
      table.add({spelled(kernel.left),
                 concat("configurations, which need up to ", describe_bytes(kernel.memory_bytes))});
      if (static_cast<double>(kernel.planned) < std::min<double>(kernel.left.value, max_listed))
        table.add({spelled({static_cast<double>(kernel.planned)}), "within the budget"});
      for (const std::string& note : kernel.notes) table.add({"", note});
      text += table.text();
      total = {total.value + kernel.left.value, total.is_exact && kernel.left.is_exact};
      memory_bytes = std::max(memory_bytes, kernel.memory_bytes);
    }
    text += "\n";
  }
  return report::printable(concat(
      text, "In all, ", spelled(total), " configurations and up to ", describe_bytes(memory_bytes),
      " of device memory. Rotation adds about three times the device's cache.\n"));
}

std::string survey_to_json(const std::vector<ProblemSurvey>& problems) {
  Json json{{"format", 1}, {"dry_run", true}, {"problems", Json::array()}};
  for (const auto& [name, values, kernels] : problems) {
    Json& problem =
        json["problems"].emplace_back(Json{{"name", name}, {"values", to_json(values)}});
    for (const KernelSurvey& kernel : kernels) {
      Json& own = problem["kernels"].emplace_back(Json{{"kernel", kernel.kernel},
                                                       {"combinations", number_of(kernel.raw)},
                                                       {"configurations", number_of(kernel.left)},
                                                       {"exact", kernel.left.is_exact},
                                                       {"memory_bytes", kernel.memory_bytes},
                                                       {"notes", kernel.notes},
                                                       {"conditions", Json::array()}});
      for (const auto& [condition, removed] : kernel.removals)
        own["conditions"].push_back(
            {{"where", condition}, {"removed", number_of(removed)}, {"exact", removed.is_exact}});
    }
  }
  return to_text(json, 1);
}

}  // namespace kjit::sweep
