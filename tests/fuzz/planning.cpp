#include "tests/fuzz/planning.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "spec/file/names.hpp"
#include "spec/plan/constraints.hpp"
#include "spec/plan/plan.hpp"
#include "tests/fuzz/harness.hpp"

namespace kjit::fuzz {
namespace {

using namespace sweep;

constexpr std::size_t max_problems_planned = 4;
constexpr std::size_t max_points_planned = 300;

// Each of `points` with each value of each of `axes`. Nothing where that is over `most`.
std::optional<std::vector<Settings>> cross(const spec::Planning& planning,
                                           std::vector<Settings> points,
                                           const spec::Definitions& axes,
                                           const spec::KernelDecl* kernel, std::size_t most) {
  for (const spec::Definition& axis : axes) {
    for (const Settings& start : std::exchange(points, {})) {
      for (const Value& value : axis.value.list(spec::Scope(planning, start, kernel).lookup())) {
        if (points.size() == most) return std::nullopt;
        points.emplace_back(start).push_back({axis.name, value});
      }
    }
    if (points.empty()) return std::nullopt;  // the later axes' sizes stay unknown
  }
  return points;
}

std::optional<std::vector<Settings>> raw_points(const spec::Planning& planning,
                                                const spec::Problem& problem,
                                                const spec::KernelDecl& kernel) {
  std::vector<Settings> rows;
  rows.reserve(kernel.configs.size());
  for (const Settings& row : kernel.configs) rows.push_back(problem.values_with(row));
  return cross(planning, rows, kernel.params, &kernel, max_points_planned);
}

void plan_kernel(const spec::Planning& planning, const spec::KernelSpace& space,
                 spec::Problem problem) {
  std::set<std::string> wanted;
  const std::vector<Settings> raw = raw_points(planning, problem, *space.kernel).value();
  for (const Settings& point : raw) {
    const spec::Scope scope(planning, point, space.kernel);
    const auto holds = [&](const spec::Expression* test) {
      return test->evaluate(scope.lookup()).truth();
    };
    if (std::all_of(space.conditions.begin(), space.conditions.end(), holds))
      wanted.insert(describe(point));
  }
  const std::vector<spec::Point> points = space.space->list();
  std::set<std::string> listed;
  for (const spec::Point& point : points)
    listed.insert(describe(problem.values_with(space.space->params(point))));
  require(listed == wanted, "a space has just the points that meet its conditions");

  if (points.empty()) return;
  add_configurations(
      planning, space, {space.space->params(points.back())}, [](const Code&) {}, problem);
  for (const spec::Configuration& configuration : problem.configurations)
    constraints_of(planning, problem, configuration);
}

}  // namespace

void plan_if_small(const spec::SweepSpec& spec) {
  check_names(spec);
  const spec::Planning planning{spec, Backend::cuda, [](const Code&) { return 64; }, "sm_90a"};
  for (const spec::ProblemDecl& problem : spec.problems) {
    if (!cross(planning, {{}}, problem.dimensions, nullptr, max_problems_planned)) return;
  }
  const spec::Problem problem = list_problems(planning).back();
  for (const spec::KernelDecl& kernel : spec.kernels) {
    if (!raw_points(planning, problem, kernel)) return;
  }
  for (const spec::KernelSpace& space : spaces_of(planning, problem))
    plan_kernel(planning, space, problem);
}

}  // namespace kjit::fuzz
