#include "spec/plan/space.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "spec/file/names.hpp"

namespace kjit::spec {
namespace {

constexpr double max_steps = 2e7;  // the limit on listing one part
constexpr double few_steps = 1e5;  // a part this small is listed without estimating its size first
constexpr std::uint32_t short_run = 12;
constexpr int size_probes = 300;
constexpr int sample_probes = 2000;
constexpr std::size_t max_guesses = 32;
constexpr std::uint32_t neighbour_reach = 32;  // in values along an axis

bool is_in(std::size_t index, const std::vector<std::size_t>& indices) {
  return std::find(indices.begin(), indices.end(), index) != indices.end();
}

std::size_t random_below(std::size_t count, std::mt19937_64& random) { return random() % count; }

}  // namespace

Space::Space(const Planning& planning, Settings dimensions, const KernelDecl& kernel,
             const std::vector<const Expression*>& conditions, bool rough)
    : planning_(planning), dimensions_(std::move(dimensions)), kernel_(kernel), is_rough_(rough) {
  if (kernel.params.size() > max_parameters) {
    kernel.params[max_parameters].location.fail(
        fmt::format("at most {} names can be crossed", max_parameters));
  }
  Axis& rows = axes_.emplace_back(Axis{.choices = kernel.configs});
  for (const Setting& setting : kernel.configs.at(0)) rows.names.push_back(setting.name);
  for (const Definition& param : kernel.params)
    axes_.push_back({{param.name}, &param.value, axes_used_by(param.value, axes_.size())});
  for (const Expression* condition : conditions)
    conditions_.push_back({condition, condition->tree(), axes_used_by(*condition, axes_.size())});
  for (const Definitions* derived : {&planning.spec.derive, &kernel.derive}) {
    for (const Definition& definition : *derived)
      derived_[definition.name] = definition.value.tree();
  }

  const Scope scope(planning, dimensions_, &kernel);
  for (const Condition& condition : conditions_) {
    if (!condition.axes.empty() ||
        with_values(dimensions_, [&] { return scope.holds(*condition.expression); }))
      continue;
    parts_.push_back({.points = std::vector<Point>()});
    return;
  }
  std::size_t values = 0;
  for (Axis& axis : axes_) {
    if (axis.values != nullptr && axis.needs.empty()) {
      axis.choices = evaluate_choices(axis, dimensions_);
      values += axis.choices.size();
      if (values > max_parameter_values) {
        axis.values->location().fail(fmt::format(
            "the names that are crossed may have at most {} values in all", max_parameter_values));
      }
    }
    for (const Settings& choice : axis.choices) {
      for (const auto& [name, value] : choice)
        ranges_[name] =
            hull(bounds_of(value), ranges_.contains(name) ? ranges_[name] : bounds_of(value));
    }
  }

  try {
    for (Indices& axes : linked_axes())
      count_points(parts_.emplace_back(order_axes(std::move(axes), true)));
  } catch (const FileError&) {
    // One condition may guard another, as `B > 0` does `A % B == 0`. Only the file's order is sure
    // to honour that.
    Indices all(axes_.size());
    std::iota(all.begin(), all.end(), 0);
    parts_ = {order_axes(all, false)};
    count_points(parts_[0]);
  }
  if (!std::isfinite(size()))
    Location{planning.spec.path}.fail("there are over 1e308 combinations, too many to count");
  if (!is_exact() && size() == 0) {
    kernel.location.fail(
        "the conditions leave too few combinations to sample, of too many to go through",
        "; narrow the parameters' values");
  }
}

Space::Indices Space::axes_used_by(const Expression& expression, std::size_t before) const {
  const std::set<std::string> names = names_used_by(expression, planning_.spec, kernel_);
  Indices found;
  for (std::size_t i = 0; i < before; ++i) {
    if (std::any_of(axes_[i].names.begin(), axes_[i].names.end(),
                    [&](const std::string& name) { return names.contains(name); }))
      found.push_back(i);
  }
  return found;
}

std::vector<Settings> Space::evaluate_choices(const Axis& axis, const Settings& given) const {
  std::vector<Settings> choices;
  std::set<std::string> seen;
  for (const Value& value : with_values(
           given, [&] { return axis.values->list(Scope(planning_, given, &kernel_).lookup()); })) {
    if (!value.is_number() && value.get_if<std::string>() == nullptr)
      axis.values->location().fail(
          fmt::format("expected numbers, strings or booleans, not {}", value.text()));
    if (seen.insert(value.text()).second) choices.push_back({{axis.names[0], value}});
  }
  return choices;
}

Bounds Space::bounds_of_name(const std::string& name, const Settings& given) const {
  for (const Setting& setting : given) {
    if (setting.name == name) return bounds_of(setting.value);
  }
  if (const auto range = ranges_.find(name); range != ranges_.end()) return range->second;
  const auto derived = derived_.find(name);
  if (derived == derived_.end()) return {};
  return bounds_of(derived->second,
                   [&](const std::string& inner) { return bounds_of_name(inner, given); });
}

std::vector<Space::Indices> Space::linked_axes() const {
  Indices labels(axes_.size());
  std::iota(labels.begin(), labels.end(), 0);
  const auto link = [&](std::size_t axis, const Indices& others) {
    for (const std::size_t other : others)
      std::replace(labels.begin(), labels.end(), std::size_t{labels[other]},
                   std::size_t{labels[axis]});
  };
  for (std::size_t i = 0; i < axes_.size(); ++i) link(i, axes_[i].needs);
  for (const Condition& condition : conditions_) {
    if (!condition.axes.empty()) link(condition.axes[0], condition.axes);
  }
  std::map<std::size_t, Indices> by_label;
  for (std::size_t i = 0; i < axes_.size(); ++i) by_label[labels[i]].push_back(i);
  std::vector<Indices> linked;
  linked.reserve(by_label.size());
  for (auto& [label, axes] : by_label) linked.push_back(std::move(axes));
  return linked;
}

// With `looks_ahead`, the next axes are those of the condition that needs the fewest more.
// Otherwise the axes keep the file's order.
Space::Part Space::order_axes(Indices axes, bool looks_ahead) const {
  Part part;
  const auto add_axes = [&](const auto& self, const Indices& wanted) -> void {
    for (const std::size_t axis : wanted) {
      if (is_in(axis, part.axes)) continue;
      self(self, axes_[axis].needs);
      part.axes.push_back(axis);
    }
  };
  const auto missing = [&](const Condition& condition) {
    const auto count = std::count_if(
        condition.axes.begin(), condition.axes.end(),
        [&](std::size_t axis) { return is_in(axis, axes) && !is_in(axis, part.axes); });
    return count == 0 ? SIZE_MAX : count;
  };
  for (std::size_t round = 0; looks_ahead && round < conditions_.size(); ++round) {
    const Condition& next =
        *std::min_element(conditions_.begin(), conditions_.end(),
                          [&](const auto& a, const auto& b) { return missing(a) < missing(b); });
    if (missing(next) != SIZE_MAX) add_axes(add_axes, next.axes);
  }
  add_axes(add_axes, axes);

  part.decided.resize(axes.size());
  part.narrowed.resize(axes.size());
  for (const Condition& condition : conditions_) {
    std::size_t left = condition.axes.size();
    for (std::size_t depth = 0; depth < axes.size(); ++depth) {
      if (!is_in(part.axes[depth], condition.axes)) continue;
      if (--left == 0 || looks_ahead)
        (left == 0 ? part.decided : part.narrowed)[depth].push_back(&condition);
    }
  }
  return part;
}

bool Space::may_hold_within(const Part& part, std::size_t depth, std::span<const Settings> run,
                            const Settings& given) const {
  if (part.decided[depth].empty() && part.narrowed[depth].empty()) return true;
  Bounds range = bounds_of(run[0][0].value);
  for (const Settings& choice : run) range = hull(range, bounds_of(choice[0].value));
  const BoundsOfName of_name = [&](const std::string& name) {
    if (name == run[0][0].name) return range;
    const auto derived = derived_.find(name);
    return derived == derived_.end() ? bounds_of_name(name, given)
                                     : bounds_of(derived->second, of_name);
  };
  const auto may_hold = [&](const Condition* condition) {
    return bounds_of(condition->tree, of_name).may_be_true();
  };
  return std::all_of(part.decided[depth].begin(), part.decided[depth].end(), may_hold) &&
         std::all_of(part.narrowed[depth].begin(), part.narrowed[depth].end(), may_hold);
}

// Whether the value at the end of `given` can still lead to a point.
bool Space::is_allowed(const Part& part, std::size_t depth, const Settings& given) const {
  const BoundsOfName of_name = [&](const std::string& name) { return bounds_of_name(name, given); };
  const auto may_hold = [&](const Condition* condition) {
    return bounds_of(condition->tree, of_name).may_be_true();
  };
  return with_values(given, [&] {
    if (!std::ranges::all_of(part.narrowed[depth], may_hold)) return false;
    if (part.decided[depth].empty()) return true;
    const Scope scope(planning_, given, &kernel_);
    return std::ranges::all_of(part.decided[depth], [&](const Condition* condition) {
      return scope.holds(*condition->expression);
    });
  });
}

// Calls `visit(index)` for each value of the axis at this depth that can still lead to a point,
// with that value at the end of `given`.
template <class Visit>
void Space::for_each_child(const Part& part, std::size_t depth, Settings& given, double& steps,
                           Visit visit) const {
  const Axis& axis = axes_[part.axes[depth]];
  const std::vector<Settings> own =
      axis.needs.empty() ? std::vector<Settings>() : evaluate_choices(axis, given);
  const std::vector<Settings>& choices = axis.needs.empty() ? axis.choices : own;
  // A long axis is halved, so that a whole run of its values can be ruled out at once.
  const auto go_through = [&](const auto& self, std::uint32_t first, std::uint32_t count) -> void {
    if (count > short_run && axis.values != nullptr) {
      if (++steps >= max_steps ||
          !may_hold_within(part, depth, std::span(choices).subspan(first, count), given))
        return;
      self(self, first, count / 2);
      return self(self, first + count / 2, count - count / 2);
    }
    for (std::uint32_t index = first; index < first + count && ++steps < max_steps; ++index) {
      given.insert(given.end(), choices[index].begin(), choices[index].end());
      if (is_allowed(part, depth, given)) visit(index);
      given.resize(given.size() - axis.names.size());
    }
  };
  go_through(go_through, 0, static_cast<std::uint32_t>(choices.size()));
}

void Space::descend(Part& part, std::size_t depth, Settings& given, Point& point,
                    double& steps) const {
  if (depth < part.axes.size()) {
    for_each_child(part, depth, given, steps, [&](std::uint32_t index) {
      point[part.axes[depth]] = index;
      descend(part, depth + 1, given, point, steps);
    });
    return;
  }
  part.points.value().push_back(point);
  if (part.points.value().size() > max_listed) steps = max_steps;
}

// Draws one of the values that can still lead to a point, and adds it to `given` and `point`.
// Returns how many there were.
std::size_t Space::pick_child(const Part& part, std::size_t depth, Settings& given, Point& point,
                              std::mt19937_64& random, double& steps) const {
  std::size_t children = 0;
  double own_steps = 0;
  Settings chosen;
  for_each_child(part, depth, given, own_steps, [&](std::uint32_t index) {
    if (random_below(++children, random) != 0) return;
    point[part.axes[depth]] = index;
    chosen = given;
  });
  steps += own_steps;
  given = std::move(chosen);
  return children;
}

// The same, but it tests only a few values. Returns false if none of those can lead to a point.
bool Space::guess_child(const Part& part, std::size_t depth, Settings& given, Point& point,
                        std::mt19937_64& random, double& steps) const {
  const std::vector<Settings>& choices = axes_[part.axes[depth]].choices;
  for (std::size_t guess = 0; guess < std::min(choices.size() / 4, max_guesses); ++guess) {
    ++steps;
    const std::size_t index = random_below(choices.size(), random);
    given.insert(given.end(), choices[index].begin(), choices[index].end());
    point[part.axes[depth]] = static_cast<std::uint32_t>(index);
    if (is_allowed(part, depth, given)) return true;
    given.resize(given.size() - choices[index].size());
  }
  return false;
}

// Knuth's estimate of a search tree's size: follow one random path down, and multiply the numbers
// of choices on the way.
Space::Probe Space::probe(const Part& part, std::mt19937_64& random) const {
  Probe probe;
  Point point(axes_.size());
  Settings given = dimensions_;
  for (std::size_t depth = 0; depth < part.axes.size() && probe.points > 0; ++depth) {
    double steps = 0;
    const std::size_t children = pick_child(part, depth, given, point, random, steps);
    probe.steps += probe.points * steps;
    probe.points *= static_cast<double>(children);
  }
  return probe;
}

// Follows one random path down. It need not count the choices, so it guesses first.
std::optional<Point> Space::walk(const Part& part, std::mt19937_64& random, double& steps) const {
  Point point(axes_.size());
  Settings given = dimensions_;
  for (std::size_t depth = 0; depth < part.axes.size(); ++depth) {
    if (!guess_child(part, depth, given, point, random, steps) &&
        pick_child(part, depth, given, point, random, steps) == 0)
      return std::nullopt;
  }
  return point;
}

void Space::count_points(Part& part) const {
  const auto list_within = [&](double limit) {
    Settings given = dimensions_;
    Point point(axes_.size());
    double steps = max_steps - limit;
    part.points.emplace();
    descend(part, 0, given, point, steps);
    if (steps < max_steps) {
      part.size = static_cast<double>(part.points->size());
    } else {
      part.points.reset();
    }
  };
  double combinations = 1;
  for (const std::size_t axis : part.axes)
    combinations *=
        axes_[axis].needs.empty() ? static_cast<double>(axes_[axis].choices.size()) : HUGE_VAL;
  // Each probe goes through whole axes, so an estimate of a long one costs more than its list.
  const bool is_surely_listed = combinations <= max_listed && (!is_rough_ || part.axes.size() == 1);
  list_within(is_surely_listed ? max_steps : few_steps);
  if (part.points) return;
  std::mt19937_64 random(0);  // NOLINT(cert-msc51-cpp): an estimate should not change between runs
  double steps = 0;
  for (int i = 0; i < size_probes; ++i) {
    const Probe one = probe(part, random);
    part.size += one.points / size_probes;
    steps += one.steps / size_probes;
  }
  if (!is_rough_ && part.size < 1.5 * max_listed && steps < max_steps) list_within(max_steps);
}

double Space::size() const {
  return std::accumulate(parts_.begin(), parts_.end(), 1.0,
                         [](double product, const Part& part) { return product * part.size; });
}

bool Space::is_exact() const {
  const auto is_listed = [](const Part& part) { return part.points.has_value(); };
  const auto is_empty = [](const Part& part) { return part.points && part.points->empty(); };
  return std::all_of(parts_.begin(), parts_.end(), is_listed) ||
         std::any_of(parts_.begin(), parts_.end(), is_empty);
}

void Space::require_listable() const {
  if (!is_exact() || size() > max_listed) {
    Location{planning_.spec.path}.fail(
        fmt::format("there are over {} configurations to go through; narrow them with where or "
                    "--set, or search them with --budget",
                    max_listed));
  }
}

std::vector<Point> Space::list() const {
  require_listable();
  if (size() == 0) return {};
  std::vector<Point> all{Point(axes_.size())};
  for (const Part& part : parts_) {
    std::vector<Point> crossed;
    for (const Point& start : all) {
      for (const Point& own : part.points.value()) {
        Point& point = crossed.emplace_back(start);
        for (const std::size_t axis : part.axes) point[axis] = own[axis];
      }
    }
    all = std::move(crossed);
  }
  std::sort(all.begin(), all.end());
  return all;
}

std::optional<Point> Space::sample(std::mt19937_64& random, double& steps) const {
  Point point(axes_.size());
  for (const Part& part : parts_) {
    std::optional<Point> own;
    if (part.points && !part.points->empty())
      own = (*part.points)[random_below(part.points->size(), random)];
    for (int i = 0; i < sample_probes && !own && !part.points; ++i) own = walk(part, random, steps);
    if (!own) return std::nullopt;
    for (const std::size_t axis : part.axes) point[axis] = (*own)[axis];
  }
  return point;
}

// The dimensions, then the point's parameters. Returns nullopt if an index is out of range.
std::optional<Settings> Space::settings_at(const Point& point) const {
  Settings given = dimensions_;
  for (std::size_t i = 0; i < axes_.size(); ++i) {
    const std::vector<Settings> own =
        axes_[i].needs.empty() ? std::vector<Settings>() : evaluate_choices(axes_[i], given);
    const std::vector<Settings>& choices = axes_[i].needs.empty() ? axes_[i].choices : own;
    if (point[i] >= choices.size()) return std::nullopt;
    given.insert(given.end(), choices[point[i]].begin(), choices[point[i]].end());
  }
  return given;
}

bool Space::is_valid(const Point& point) const try {
  const std::optional<Settings> given = settings_at(point);
  if (!given) return false;
  const Scope scope(planning_, *given, &kernel_);
  return std::ranges::all_of(
      conditions_, [&](const Condition& condition) { return scope.holds(*condition.expression); });
} catch (const FileError&) {  // the point is invalid in a way that makes evaluation fail
  return false;
}

std::optional<Point> Space::find(const Settings& values) const try {
  const auto is_wanted = [&](const Setting& setting) {
    const Value* wanted = find_value(values, setting.name);
    return wanted != nullptr && *wanted == setting.value;
  };
  Point point;
  Settings given = dimensions_;
  for (const Axis& axis : axes_) {
    const std::vector<Settings> own =
        axis.needs.empty() ? std::vector<Settings>() : evaluate_choices(axis, given);
    const std::vector<Settings>& choices = axis.needs.empty() ? axis.choices : own;
    const auto found = std::ranges::find_if(
        choices, [&](const Settings& choice) { return std::ranges::all_of(choice, is_wanted); });
    if (found == choices.end()) return std::nullopt;
    point.push_back(static_cast<std::uint32_t>(found - choices.begin()));
    given.insert(given.end(), found->begin(), found->end());
  }
  return is_valid(point) ? std::optional(point) : std::nullopt;
} catch (const FileError&) {  // a condition would have ruled out the values before this axis
  return std::nullopt;
}

std::vector<Point> Space::neighbours(const Point& point) const {
  std::vector<Point> found;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    const std::size_t end = axes_[axis].needs.empty() ? axes_[axis].choices.size() : SIZE_MAX;
    Point other = point;
    for (other[axis] -= std::min(point[axis], neighbour_reach);
         other[axis] < end && other[axis] <= point[axis] + neighbour_reach; ++other[axis]) {
      if (other != point && is_valid(other)) found.push_back(other);
    }
  }
  return found;
}

Settings Space::params(const Point& point) const {
  Settings given = settings_at(point).value();
  given.erase(given.begin(), given.begin() + std::ssize(dimensions_));
  return given;
}

}  // namespace kjit::spec
