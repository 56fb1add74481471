#include "client/sweep/plan.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "client/sweep/configure.hpp"
#include "client/sweep/names.hpp"
#include "client/sweep/needs.hpp"

namespace kjit::sweep {
namespace {

constexpr std::size_t max_configurations = 1'000'000;

Settings joined(Settings first, const Settings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Runs `work`, and says for which values a mistake came about.
template <class Work>
auto with_values(const Settings& values, Work work) {
  try {
    return work();
  } catch (const FileError& error) {
    if (values.empty()) throw;
    throw FileError(concat(error.what(), "\n  with ", describe(values)));
  }
}

bool holds(const Expression& condition, const Scope& scope) {
  return condition.location().blame([&] { return condition.evaluate(scope.lookup()).truth(); });
}

// Crosses the axes, each of which may depend on those before it.
class Crossing {
 public:
  Crossing(const Planning& planning, const Definitions& axes, const KernelDecl* kernel)
      : planning_(planning), axes_(axes), kernel_(kernel), conditions_(axes.size() + 1) {}

  // It is tested as soon as the last axis that it depends on has a value.
  void add_condition(const Expression& condition, const std::set<std::string>& names) {
    std::size_t depth = axes_.size();
    while (depth > 0 && !names.contains(axes_[depth - 1].name)) --depth;
    conditions_[depth].push_back(&condition);
  }

  // Each point starts with `given`.
  void extend(Settings& given, std::vector<Settings>& points, std::size_t depth = 0) const {
    List choices;
    const bool allowed = with_values(given, [&] {
      const Scope scope(planning_, given, kernel_);
      const auto& tests = conditions_[depth];
      if (!std::all_of(tests.begin(), tests.end(),
                       [&](const Expression* test) { return holds(*test, scope); }))
        return false;
      if (depth < axes_.size()) choices = axes_[depth].value.list(scope.lookup());
      return true;
    });
    if (allowed && depth == axes_.size()) points.push_back(given);
    if (points.size() > max_configurations) {
      Location{planning_.spec.path}.fail(
          concat("there are over ", max_configurations,
                 " configurations; narrow them with where or --set"));
    }
    std::set<std::string> seen;
    for (const Value& choice : choices) {
      if (!choice.is_number() && choice.get_if<std::string>() == nullptr) {
        axes_[depth].value.location().fail(
            concat("expected numbers, strings or booleans, not ", choice.text()));
      }
      if (!seen.insert(choice.text()).second) continue;
      given.push_back({axes_[depth].name, choice});
      extend(given, points, depth + 1);
      given.pop_back();
    }
  }

 private:
  const Planning& planning_;
  const Definitions& axes_;
  const KernelDecl* kernel_;
  std::vector<std::vector<const Expression*>> conditions_;  // by how many axes they need
};

// A kernel's points on one problem, before its constants are known.
struct Draft {
  std::size_t problem;
  const KernelDecl* kernel;
  std::vector<Settings> points;  // the problem's values, then the parameters
  std::vector<const Expression*> late_conditions;
  std::optional<std::string> unmet;
};

Draft draft_kernel(const Planning& planning, std::size_t problem, const Settings& values,
                   const KernelDecl& kernel) {
  Draft draft{
      problem, &kernel, {}, {}, unmet_needs(kernel.needs, {planning.backend, planning.arch})};
  Crossing crossing(planning, kernel.params, &kernel);
  for (const Expression& condition : kernel.where) {
    const std::set<std::string> names = names_behind(condition, planning.spec, kernel);
    if (std::any_of(kernel.constants.begin(), kernel.constants.end(),
                    [&](const Definition& constant) { return names.contains(constant.name); })) {
      draft.late_conditions.push_back(&condition);
    } else {
      crossing.add_condition(condition, names);
    }
  }
  for (const Settings& row : kernel.configs) {
    Settings given = joined(values, row);
    crossing.extend(given, draft.points);
  }
  return draft;
}

void announce_constants(const Planning& planning, const Draft& draft,
                        const AnnounceConstant& announce) {
  if (draft.unmet) return;
  Planning announcing = planning;
  announcing.evaluate_constant = [&](const Code& code) -> std::int64_t {
    announce(code);
    throw Error(ErrorCode::none, "not known yet");
  };
  for (const Definition& constant : draft.kernel->constants) {
    for (const Settings& point : draft.points) {
      try {
        Scope(announcing, point, draft.kernel).lookup()(constant.name);
      } catch (const Error&) {  // a real mistake comes up again when it is evaluated
      }
    }
  }
}

void complete(const Planning& planning, const Draft& draft, Problem& problem) {
  for (const Settings& point : draft.points) {
    const Settings params(point.begin() + std::ssize(problem.values), point.end());
    if (draft.unmet) {
      problem.configurations.push_back({draft.kernel, params, *draft.unmet, true});
      continue;
    }
    try {
      with_values(point, [&] {
        Scope scope(planning, point, draft.kernel);
        const auto& tests = draft.late_conditions;
        if (std::all_of(tests.begin(), tests.end(),
                        [&](const Expression* test) { return holds(*test, scope); })) {
          problem.configurations.push_back(configure(*draft.kernel, params, scope));
        }
      });
    } catch (const Error& error) {
      if (error.code() != ErrorCode::compile_error && error.code() != ErrorCode::compiler_crash)
        throw;
      problem.configurations.push_back({draft.kernel, params, error.what()});
    }
  }
}

}  // namespace

std::vector<Problem> plan_sweep(const Planning& planning, const AnnounceConstant& announce) {
  std::vector<Problem> problems;
  std::vector<Draft> drafts;
  for (const ProblemDecl& declared : planning.spec.problems) {
    std::vector<Settings> points;
    Settings none;
    Crossing(planning, declared.dimensions, nullptr).extend(none, points);
    if (points.empty()) declared.dimensions.at(0).location.fail("a dimension has no values");
    for (const Settings& values : points) {
      const std::string& name = declared.name.empty() ? planning.spec.name : declared.name;
      const auto is_same = [&](const Problem& other) {
        return other.name == name && other.values == values;
      };
      if (std::any_of(problems.begin(), problems.end(), is_same))
        continue;  // --set can make tables alike
      for (const KernelDecl& kernel : planning.spec.kernels)
        drafts.push_back(draft_kernel(planning, problems.size(), values, kernel));
      problems.push_back({name, values, {}});
    }
  }
  for (const Draft& draft : drafts) announce_constants(planning, draft, announce);
  for (const Draft& draft : drafts) complete(planning, draft, problems[draft.problem]);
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
