#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "spec/expr/bounds.hpp"
#include "spec/plan/limits.hpp"
#include "spec/plan/scope.hpp"

namespace kjit::spec {

// A configuration as indices: the row of `configs`, then the index of each parameter's value.
using Point = std::vector<std::uint32_t>;

// The combinations of a kernel's parameter values that meet its conditions. The number of
// combinations before the conditions may be far too large to list.
//
// Each parameter is an axis. Axes that are linked by a condition, or by one's values depending on
// another, form a part, and the space is the product of its parts. Each part is listed by a
// depth-first search that tests each condition as early as possible. A part that is too large to
// list is sampled instead, and its size is estimated.
class Space {
 public:
  // A `rough` space estimates the size of any part that cannot be listed at once.
  Space(const Planning& planning, Settings dimensions, const KernelDecl& kernel,
        const std::vector<const Expression*>& conditions, bool rough = false);

  Space(const Space&) = delete;
  Space& operator=(const Space&) = delete;

  double size() const;
  bool is_exact() const;

  // Throws if there are more than `max_listed` points.
  void require_listable() const;

  // All the points, in the order of the sweep file.
  std::vector<Point> list() const;

  // Returns nullopt if many tries find no valid point in a part that is too large to list. Adds
  // the number of values that it tested to `steps`.
  std::optional<Point> sample(std::mt19937_64& random, double& steps) const;
  std::optional<Point> sample(std::mt19937_64& random) const {
    double steps = 0;
    return sample(random, steps);
  }

  // Valid points that differ from `point` in one parameter.
  std::vector<Point> neighbours(const Point& point) const;

  Settings params(const Point& point) const;

  // The valid point with these values, if there is one. Other names are ignored.
  std::optional<Point> find(const Settings& values) const;

 private:
  using Indices = std::vector<std::size_t>;

  struct Axis {
    std::vector<std::string> names{};
    const Expression* values = nullptr;  // null for `configs`
    Indices needs{};                     // the earlier axes that its values depend on
    std::vector<Settings> choices{};     // only if `needs` is empty
  };

  struct Condition {
    const Expression* expression;
    Node tree;
    Indices axes;
  };

  struct Part {
    Indices axes{};  // in the order of the search
    // By depth in the search: the conditions that can be evaluated exactly there, and those that
    // can only be tested with interval bounds.
    std::vector<std::vector<const Condition*>> decided{}, narrowed{};
    std::optional<std::vector<Point>> points{};  // only the part's own axes are set
    double size = 0;
  };

  struct Probe {
    // `points` estimates the part's size, and `steps` the work of listing it.
    double points = 1;
    double steps = 0;
  };

  Indices axes_used_by(const Expression& expression, std::size_t before) const;
  std::vector<Settings> evaluate_choices(const Axis& axis, const Settings& given) const;
  Bounds bounds_of_name(const std::string& name, const Settings& given) const;

  std::vector<Indices> linked_axes() const;
  Part order_axes(Indices axes, bool looks_ahead) const;
  void count_points(Part& part) const;

  bool may_hold_within(const Part& part, std::size_t depth, std::span<const Settings> run,
                       const Settings& given) const;
  bool is_allowed(const Part& part, std::size_t depth, const Settings& given) const;
  std::optional<Point> walk(const Part& part, std::mt19937_64& random, double& steps) const;
  template <class Visit>
  void for_each_child(const Part& part, std::size_t depth, Settings& given, double& steps,
                      Visit visit) const;
  std::size_t pick_child(const Part& part, std::size_t depth, Settings& given, Point& point,
                         std::mt19937_64& random, double& steps) const;
  bool guess_child(const Part& part, std::size_t depth, Settings& given, Point& point,
                   std::mt19937_64& random, double& steps) const;
  void descend(Part& part, std::size_t depth, Settings& given, Point& point, double& steps) const;
  Probe probe(const Part& part, std::mt19937_64& random) const;
  bool is_valid(const Point& point) const;
  std::optional<Settings> settings_at(const Point& point) const;

  const Planning& planning_;
  Settings dimensions_;
  const KernelDecl& kernel_;
  bool is_rough_;
  std::vector<Axis> axes_;
  std::vector<Condition> conditions_;
  std::map<std::string, Node> derived_;
  std::map<std::string, Bounds> ranges_;
  std::vector<Part> parts_;
};

// Runs `work`, and adds `values` to the message of any FileError.
template <class Work>
auto with_values(const Settings& values, Work work) {
  try {
    return work();
  } catch (const FileError& error) {
    if (values.empty()) throw;
    throw FileError(std::string(error.what()) + "\n  with " + describe(values));
  }
}

}  // namespace kjit::spec
