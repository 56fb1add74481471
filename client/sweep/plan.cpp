#include "client/sweep/plan.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "client/sweep/configure.hpp"
#include "client/sweep/names.hpp"
#include "client/sweep/needs.hpp"

namespace kjit::sweep {
namespace {

Settings joined(Settings first, const Settings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool holds(const Expression& condition, const Scope& scope) {
  return condition.location().blame([&] { return condition.evaluate(scope.lookup()).truth(); });
}

void announce_constants(const Planning& planning, const KernelSpace& space, const Problem& problem,
                        const std::vector<Settings>& chosen, const AnnounceConstant& announce) {
  if (space.unmet) return;
  Planning announcing = planning;
  announcing.evaluate_constant = [&](const Code& code) -> std::int64_t {
    announce(code);
    throw Error(ErrorCode::none, "not known yet");
  };
  for (const Definition& constant : space.kernel->constants) {
    for (const Settings& params : chosen) {
      try {
        Scope(announcing, joined(problem.values, params), space.kernel).lookup()(constant.name);
      } catch (const Error&) {  // a real mistake comes up again when it is evaluated
      }
    }
  }
}

// False where a late condition removes it.
bool complete(const Planning& planning, const KernelSpace& space, const Settings& params,
              Problem& problem) try {
  if (space.unmet) {
    problem.configurations.push_back({space.kernel, params, *space.unmet, true});
    return true;
  }
  const Settings point = joined(problem.values, params);
  return with_values(point, [&] {
    Scope scope(planning, point, space.kernel);
    if (!std::ranges::all_of(space.late_conditions,
                             [&](const Expression* test) { return holds(*test, scope); }))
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

// What this shard will make of one kernel's space in one problem.
struct Draft {
  Problem& problem;
  KernelSpace space;
  std::size_t first_place;
  std::vector<Settings> chosen{};
  std::vector<std::size_t> places{};

  void choose_share() {
    std::size_t place = first_place;
    for (const Point& point : space.space->list()) {
      if (problem.share.has(place) || space.kernel->role == Role::control) {
        chosen.push_back(space.space->params(point));
        places.push_back(place);
      }
      ++place;
    }
  }
};

}  // namespace

std::vector<Problem> list_problems(const Planning& planning, const Division& division) {
  std::vector<Problem> problems;
  std::set<std::string> seen;  // --set can make tables alike
  for (const ProblemDecl& declared : planning.spec.problems) {
    KernelDecl crossing;  // dimensions are crossed as parameters are
    crossing.configs = {{}};
    crossing.params = declared.dimensions;
    const Space space(planning, {}, crossing, {});
    if (static_cast<double>(problems.size()) + space.size() > max_problems)
      Location{planning.spec.path}.fail(
          concat("a sweep may have at most ", max_problems, " problems"));
    const std::vector<Settings> points = every_point(space);
    if (points.empty()) declared.dimensions.at(0).location.fail("a dimension has no values");
    const std::string& name = declared.name.empty() ? planning.spec.name : declared.name;
    for (const Settings& values : points) {
      if (seen.insert(concat(name, "\n", describe(values))).second)
        problems.push_back({name, values, {}, {problems.size()}});
    }
  }
  if (!division) return problems;
  std::vector<Problem> shared;
  for (const Share& share : division(problems.size()))
    shared.emplace_back(problems.at(share.problem)).share = share;
  return shared;
}

std::vector<KernelSpace> spaces_of(const Planning& planning, const Problem& problem) {
  std::vector<KernelSpace> spaces;
  for (const KernelDecl& kernel : planning.spec.kernels) {
    KernelSpace& own = spaces.emplace_back(KernelSpace{&kernel});
    own.unmet = unmet_needs(kernel.needs, {planning.backend, planning.arch});
    for (const Expression& condition : kernel.where) {
      const std::set<std::string> names = names_behind(condition, planning.spec, kernel);
      const bool is_late =
          std::any_of(kernel.constants.begin(), kernel.constants.end(),
                      [&](const Definition& constant) { return names.contains(constant.name); });
      (is_late ? own.late_conditions : own.conditions).push_back(&condition);
    }
    own.space = std::make_shared<const Space>(planning, problem.values, kernel, own.conditions);
  }
  return spaces;
}

void add_configurations(const Planning& planning, const KernelSpace& space,
                        const std::vector<Settings>& chosen, const AnnounceConstant& announce,
                        Problem& problem) {
  announce_constants(planning, space, problem, chosen, announce);
  for (const Settings& params : chosen) complete(planning, space, params, problem);
}

std::vector<Problem> plan_sweep(const Planning& planning, const AnnounceConstant& announce,
                                const Division& division) {
  std::vector<Problem> problems = list_problems(planning, division);
  std::vector<Draft> drafts;
  double total = 0;
  for (Problem& problem : problems) {
    std::size_t first_place = 0;
    for (const KernelSpace& space : spaces_of(planning, problem)) {
      space.space->require_listable();
      drafts.push_back({problem, space, first_place});
      first_place += static_cast<std::size_t>(space.space->size());
      total += space.space->size();
    }
    if (total > max_planned) {
      Location{planning.spec.path}.fail(concat(
          "there are over ", max_planned,
          " configurations in all; narrow them with where or --set, or search them with --budget"));
    }
  }
  for (Draft& draft : drafts) draft.choose_share();
  for (const Draft& draft : drafts)
    announce_constants(planning, draft.space, draft.problem, draft.chosen, announce);
  for (const Draft& draft : drafts) {
    for (std::size_t i = 0; i < draft.chosen.size(); ++i) {
      if (complete(planning, draft.space, draft.chosen[i], draft.problem))
        draft.problem.configurations.back().place = draft.places[i];
    }
  }
  return problems;
}

std::optional<std::string> broken_limit(const Planning& planning, const Problem& problem,
                                        const Configuration& configuration, const StepRecipe& step,
                                        const KernelInfo& compiled) {
  if (configuration.kernel->require.empty() || !step.code.library.empty()) return std::nullopt;
  const std::int64_t amounts[] = {compiled.registers, compiled.stack_bytes, compiled.spill_bytes,
                                  compiled.shared_bytes + step.geometry.shared_bytes};
  Settings resources;
  for (std::size_t i = 0; i < resource_names.size(); ++i)
    resources.push_back({resource_names[i], {amounts[i]}});
  const Settings values = joined(joined(resources, problem.values), configuration.params);
  const Scope scope(planning, values, configuration.kernel);
  for (const auto& [text, limit] : configuration.kernel->require) {
    const Expression& condition = limit;
    const std::set<std::string> names =
        names_behind(condition, planning.spec, *configuration.kernel);
    // A CPU build says nothing of these.
    if (planning.backend == Backend::host &&
        (names.contains("registers") || names.contains("stack_bytes") ||
         names.contains("spill_bytes")))
      continue;
    if (!with_values(values, [&] { return holds(condition, scope); }))
      return concat("requires ", text, ", but has ", describe(resources));
  }
  return std::nullopt;
}

}  // namespace kjit::sweep
