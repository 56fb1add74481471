#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "client/expr/bounds.hpp"
#include "client/plan/limits.hpp"
#include "client/plan/scope.hpp"

namespace kjit::sweep {

// The row of `configs`, then each parameter's place among its values.
using Point = std::vector<std::uint32_t>;

// The points of a kernel's parameters that meet its conditions, however many the raw combinations.
//
// Parameters that no condition or range links fall into separate parts, of which the space is the
// product. Each part is listed by a search that tests a condition as soon as it can fail. One that
// is too large for that is sampled, and its size estimated.
class Space {
 public:
  Space(const Planning& planning, Settings dimensions, const KernelDecl& kernel,
        const std::vector<const Expression*>& conditions);

  Space(const Space&) = delete;
  Space& operator=(const Space&) = delete;

  double size() const;
  bool is_exact() const;

  // Throws where there are over `max_listed`.
  void require_listable() const;

  // In the order of the file.
  std::vector<Point> list() const;

  // Nothing where a part that is sampled yields no point in many tries.
  std::optional<Point> sample(std::mt19937_64& random) const;

  // Those that differ from it in one parameter.
  std::vector<Point> neighbours(const Point& point) const;

  Settings params(const Point& point) const;

 private:
  using Indices = std::vector<std::size_t>;

  struct Axis {
    std::vector<std::string> names{};
    const Expression* values = nullptr;  // null for `configs`
    Indices needs{};                     // the earlier axes that its values depend on
    std::vector<Settings> choices{};     // where it needs none
  };

  struct Condition {
    const Expression* expression;
    Node tree;
    Indices axes;
  };

  struct Part {
    Indices axes{};                                                    // in the order of the search
    std::vector<std::vector<const Condition*>> decided{}, narrowed{};  // by depth
    std::optional<std::vector<Point>> points{};  // which set its own axes only
    double size = 0;
  };

  struct Probe {
    std::optional<Point> point{};
    double points = 1;  // its estimates of the part's size, and of the work of listing it
    double steps = 0;
  };

  Indices axes_behind(const Expression& expression, std::size_t before) const;
  std::vector<Settings> evaluate_choices(const Axis& axis, const Settings& given) const;
  Bounds bounds_of_name(const std::string& name, const Settings& given) const;

  std::vector<Indices> linked_axes() const;
  Part arrange(Indices axes, bool looks_ahead) const;
  void measure(Part& part) const;

  bool may_hold_within(const Part& part, std::size_t depth, std::span<const Settings> run,
                       const Settings& given) const;
  template <class Visit>
  void for_each_child(const Part& part, std::size_t depth, Settings& given, double& steps,
                      Visit visit) const;
  void descend(Part& part, std::size_t depth, Settings& given, Point& point, double& steps) const;
  Probe probe(const Part& part, std::mt19937_64& random) const;
  std::optional<Settings> settings_at(const Point& point) const;

  const Planning& planning_;
  Settings dimensions_;
  const KernelDecl& kernel_;
  std::vector<Axis> axes_;
  std::vector<Condition> conditions_;
  std::map<std::string, Node> derived_;
  std::map<std::string, Bounds> ranges_;
  std::vector<Part> parts_;
};

// Runs `work`, and says for which values a mistake came about.
template <class Work>
auto with_values(const Settings& values, Work work) {
  try {
    return work();
  } catch (const FileError& error) {
    if (values.empty()) throw;
    throw FileError(std::string(error.what()) + "\n  with " + describe(values));
  }
}

}  // namespace kjit::sweep
