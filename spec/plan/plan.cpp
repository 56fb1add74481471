#include "spec/plan/plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "spec/file/names.hpp"
#include "spec/file/needs.hpp"
#include "spec/plan/configure.hpp"
#include "spec/plan/keys.hpp"
#include "spec/plan/ranges.hpp"

namespace kjit::spec {
namespace {

bool uses_constant(const Expression& expression, const SweepSpec& spec, const KernelDecl& kernel) {
  const std::set<std::string> names = names_used_by(expression, spec, kernel);
  return std::ranges::any_of(
      kernel.constants, [&](const Definition& constant) { return names.contains(constant.name); });
}

// False where a late condition removes it.
bool add_configuration(const Planning& planning, const KernelSpace& space, const Settings& params,
                       Problem& problem) try {
  if (space.unmet) {
    problem.configurations.push_back({space.kernel, params, *space.unmet, true});
    return true;
  }
  const Settings point = problem.values_with(params);
  return with_values(point, [&] {
    Scope scope(planning, point, space.kernel);
    if (!std::ranges::all_of(space.late_conditions,
                             [&](const Expression* test) { return scope.holds(*test); }))
      return false;
    problem.configurations.push_back(configure(*space.kernel, params, scope));
    return true;
  });
} catch (const Error& error) {
  if (error.code() != ErrorCode::compile_error && error.code() != ErrorCode::compiler_crash) throw;
  problem.configurations.push_back({space.kernel, params, error.what()});
  return true;
}

std::vector<Settings> every_point(const Space& space) {
  std::vector<Settings> all;
  for (const Point& point : space.list()) all.push_back(space.params(point));
  return all;
}

// Points of one kernel's space that this run evaluates on one problem.
struct ChosenPoints {
  const KernelSpace* space;
  std::vector<Settings> params{};
  std::vector<std::size_t> ordinals{};

  void add_to(const Planning& planning, Problem& problem) const {
    for (std::size_t i = 0; i < params.size(); ++i) {
      if (add_configuration(planning, *space, params[i], problem))
        problem.configurations.back().ordinal = ordinals[i];
    }
  }
};

// Calls `visit` with the points that the problem includes, at most `most` at a time.
void choose_points(const std::vector<KernelSpace>& spaces, const Problem& problem, std::size_t most,
                   const std::function<void(ChosenPoints)>& visit) {
  std::size_t ordinal = 0;
  for (const KernelSpace& space : spaces) {
    ChosenPoints chosen{&space};
    for (const Point& point : space.space->list()) {
      if (problem.includes(ordinal) || space.kernel->role == Role::control) {
        chosen.params.push_back(space.space->params(point));
        chosen.ordinals.push_back(ordinal);
      }
      ++ordinal;
      if (chosen.params.size() == most) visit(std::exchange(chosen, {&space}));
    }
    if (!chosen.params.empty()) visit(std::move(chosen));
  }
}

}  // namespace

// A constant that needs another cannot be announced, since its code is not known yet.
void announce_constants(const Planning& planning, const KernelSpace& space, const Problem& problem,
                        const std::vector<Settings>& chosen, const AnnounceConstant& announce) {
  if (space.unmet) return;
  for (const Definition& constant : space.kernel->constants) {
    if (uses_constant(constant.value, planning.spec, *space.kernel)) continue;
    for (const Settings& params : chosen) {
      try {
        announce(
            Scope(planning, problem.values_with(params), space.kernel).code_of_constant(constant));
      } catch (const Error&) {  // the mistake is reported if a configuration uses the constant
      }
    }
  }
}

std::vector<Problem> list_problems(const Planning& planning) {
  std::vector<Problem> problems;
  std::set<std::string> seen;  // --set can make tables alike
  for (const ProblemDecl& declared : planning.spec.problems) {
    KernelDecl crossing;  // dimensions are crossed as parameters are
    crossing.configs = {{}};
    crossing.params = declared.dimensions;
    const Space space(planning, {}, crossing, {});
    if (static_cast<double>(problems.size()) + space.size() > max_problems)
      Location{planning.spec.path}.fail(
          fmt::format("a sweep may have at most {} problems", max_problems));
    const std::vector<Settings> points = every_point(space);
    if (points.empty()) declared.dimensions.at(0).location.fail("a dimension has no values");
    const std::string& name = declared.name.empty() ? planning.spec.name : declared.name;
    for (const Settings& values : points) {
      std::vector<Problem> tuned{{name, values}};
      if (declared.range) tuned = points_of_range(planning, tuned[0], *declared.range);
      for (Problem& problem : tuned) {
        problem.ordinal = problems.size();
        if (seen.insert(fmt::format("{}\n{}", name, key_of(problem.values))).second)
          problems.push_back(std::move(problem));
      }
    }
  }
  return problems;
}

std::vector<KernelSpace> spaces_of(const Planning& planning, const Problem& problem) {
  std::vector<KernelSpace> spaces;
  for (const KernelDecl& kernel : planning.spec.kernels) {
    KernelSpace& own = spaces.emplace_back(KernelSpace{&kernel});
    own.unmet = unmet_needs(kernel.needs, {planning.backend, planning.arch});
    for (const Expression& condition : kernel.where) {
      const bool is_late = uses_constant(condition, planning.spec, kernel);
      (is_late ? own.late_conditions : own.conditions).push_back(&condition);
    }
    own.space = std::make_shared<const Space>(planning, problem.values, kernel, own.conditions);
  }
  return spaces;
}

std::optional<std::string> why_excluded(const Planning& planning, const KernelDecl& kernel,
                                        const Settings& params, const Settings& shape,
                                        const Settings& known_shape) {
  const Scope scope(planning, Problem{.values = shape}.values_with(params), &kernel);
  const Scope known(planning, Problem{.values = known_shape}.values_with(params), &kernel);
  for (const Definition& param : kernel.params) {
    const Value* value = find_value(params, param.name);
    if (value == nullptr) return fmt::format("it has no value for {}", param.name);
    const auto offers = [&](const Scope& at) {
      return std::ranges::count(param.value.list(at.lookup()), *value) > 0;
    };
    if (!offers(scope) && offers(known))
      return fmt::format("{} is not among the values of {}", value->text(), param.name);
  }
  for (const Expression& condition : kernel.where) {
    if (!scope.holds(condition)) return fmt::format("it needs {}", condition.source());
  }
  return std::nullopt;
}

void add_configurations(const Planning& planning, const KernelSpace& space,
                        const std::vector<Settings>& chosen, const AnnounceConstant& announce,
                        Problem& problem) {
  announce_constants(planning, space, problem, chosen, announce);
  for (const Settings& params : chosen) add_configuration(planning, space, params, problem);
}

ProblemSpaces listable_spaces(const Planning& planning, const std::vector<Problem>& problems) {
  ProblemSpaces all;
  double total = 0;
  for (const Problem& problem : problems) {
    for (const KernelSpace& space : all.emplace_back(spaces_of(planning, problem))) {
      space.space->require_listable();
      total += space.space->size();
    }
    if (total > max_planned) {
      Location{planning.spec.path}.fail(
          fmt::format("there are over {} configurations in all; narrow them with where or --set, "
                      "or search them with --budget",
                      max_planned));
    }
  }
  return all;
}

void add_all_configurations(const Planning& planning, const AnnounceConstant& announce,
                            std::vector<Problem>& problems) {
  add_all_configurations(planning, announce, listable_spaces(planning, problems), problems);
}

void add_all_configurations(const Planning& planning, const AnnounceConstant& announce,
                            const ProblemSpaces& spaces, std::vector<Problem>& problems) {
  std::vector<std::pair<Problem*, ChosenPoints>> all;
  for (std::size_t i = 0; i < problems.size(); ++i) {
    choose_points(spaces[i], problems[i], SIZE_MAX, [&](ChosenPoints chosen) {
      announce_constants(planning, *chosen.space, problems[i], chosen.params, announce);
      all.emplace_back(&problems[i], std::move(chosen));
    });
  }
  for (const auto& [problem, chosen] : all) chosen.add_to(planning, *problem);
}

void for_each_batch(const Planning& planning, const AnnounceConstant& announce,
                    const std::vector<KernelSpace>& spaces, const Problem& problem,
                    std::size_t batch_size, const std::function<void(Problem&)>& visit) {
  choose_points(spaces, problem, batch_size, [&](const ChosenPoints& chosen) {
    Problem batch = problem;
    announce_constants(planning, *chosen.space, batch, chosen.params, announce);
    chosen.add_to(planning, batch);
    visit(batch);
  });
}

std::optional<std::string> broken_limit(const Planning& planning, const Problem& problem,
                                        const Configuration& configuration,
                                        const LaunchPlan::Step& step, const KernelInfo& compiled) {
  if (configuration.kernel->require.empty()) return std::nullopt;
  const std::int64_t amounts[] = {compiled.registers, compiled.stack_bytes, compiled.spill_bytes,
                                  compiled.shared_bytes + step.geometry.shared_bytes};
  Settings resources;
  for (std::size_t i = 0; i < resource_names.size(); ++i)
    resources.push_back({resource_names[i], {amounts[i]}});
  Settings values = problem.values_with(configuration.params);
  values.insert(values.begin(), resources.begin(), resources.end());
  const Scope scope(planning, values, configuration.kernel);
  for (const auto& [text, limit] : configuration.kernel->require) {
    const Expression& condition = limit;
    const std::set<std::string> names =
        names_used_by(condition, planning.spec, *configuration.kernel);
    // A CPU binary's registers and stack say nothing about a GPU's.
    if (planning.backend == Backend::host &&
        (names.contains("registers") || names.contains("stack_bytes") ||
         names.contains("spill_bytes")))
      continue;
    if (!with_values(values, [&] { return scope.holds(condition); }))
      return fmt::format("requires {}, but has {}", text, describe(resources));
  }
  return std::nullopt;
}

}  // namespace kjit::spec
