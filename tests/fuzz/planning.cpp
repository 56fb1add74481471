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

using namespace spec;

constexpr std::size_t max_problems_planned = 4;
constexpr std::size_t max_points_planned = 300;

// Each of `points` with each value of each of `axes`. Nothing where that is over `most`.
std::optional<std::vector<Settings>> cross(const Planning& planning, std::vector<Settings> points,
                                           const Definitions& axes, const KernelDecl* kernel,
                                           std::size_t most) {
  for (const Definition& axis : axes) {
    for (const Settings& start : std::exchange(points, {})) {
      for (const Value& value : axis.value.list(Scope(planning, start, kernel).lookup())) {
        if (points.size() == most) return std::nullopt;
        points.emplace_back(start).push_back({axis.name, value});
      }
    }
    if (points.empty()) return std::nullopt;  // the later axes' sizes stay unknown
  }
  return points;
}

std::optional<std::vector<Settings>> raw_points(const Planning& planning, const Problem& problem,
                                                const KernelDecl& kernel) {
  std::vector<Settings> rows;
  rows.reserve(kernel.configs.size());
  for (const Settings& row : kernel.configs) rows.push_back(problem.values_with(row));
  return cross(planning, rows, kernel.params, &kernel, max_points_planned);
}

void plan_kernel(const Planning& planning, const KernelSpace& space, Problem problem) {
  std::set<std::string> wanted;
  const std::vector<Settings> raw = raw_points(planning, problem, *space.kernel).value();
  for (const Settings& point : raw) {
    const Scope scope(planning, point, space.kernel);
    const auto holds = [&](const Expression* test) {
      return test->evaluate(scope.lookup()).truth();
    };
    if (std::all_of(space.conditions.begin(), space.conditions.end(), holds))
      wanted.insert(describe(point));
  }
  const std::vector<Point> points = space.space->list();
  std::set<std::string> listed;
  for (const Point& point : points)
    listed.insert(describe(problem.values_with(space.space->params(point))));
  require(listed == wanted, "a space has just the points that meet its conditions");

  if (points.empty()) return;
  add_configurations(
      planning, space, {space.space->params(points.back())}, [](const Code&) {}, problem);
  for (const Configuration& configuration : problem.configurations)
    constraints_of(planning, problem, configuration);
}

}  // namespace

void plan_if_small(const SweepSpec& spec) {
  check_names(spec);
  const Planning planning{spec, Backend::cuda, [](const Code&) { return 64; }, "sm_90a"};
  for (const ProblemDecl& problem : spec.problems) {
    if (!cross(planning, {{}}, problem.dimensions, nullptr, max_problems_planned)) return;
  }
  const Problem problem = list_problems(planning).back();
  for (const KernelDecl& kernel : spec.kernels) {
    if (!raw_points(planning, problem, kernel)) return;
  }
  for (const KernelSpace& space : spaces_of(planning, problem))
    plan_kernel(planning, space, problem);
}

}  // namespace kjit::fuzz
