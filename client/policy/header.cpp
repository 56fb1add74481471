#include "client/policy/header.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/display.hpp"
#include "base/reject.hpp"
#include "base/text.hpp"
#include "client/expr/syntax.hpp"
#include "client/policy/cxx.hpp"

namespace kjit::policy {
namespace {

using sweep::Setting;
using sweep::Settings;
using sweep::Value;

constexpr const char* header_text = R"(// Written by `kjit export` from the sweep {name}.
// Tuned on {device}.
#pragma once

namespace {space} {{
namespace detail {{

{helpers}
// How many times larger one size is than the other.
constexpr double apart(double a, double b) {{
  if (a == b) return 1;
  if (a <= 0 || b <= 0) return 2 + (a < b ? b - a : a - b);
  return a < b ? b / a : a / b;
}}

}}  // namespace detail
{kernels}
}}  // namespace {space}
)";

constexpr const char* kernel_text = R"(
{summary}namespace {space} {{

struct Shape {{
{dimensions}}};

struct Config {{
{params}}};

inline constexpr Config rules[] = {{
{rules}}};

// Whether the sweep's conditions and results allow a rule for a shape.
constexpr bool allows(int rule, [[maybe_unused]] const Shape& shape) {{
  switch (rule) {{
{conditions}  }}
  return false;
}}

struct Tuned {{
  Shape shape;
  int rule;
}};

inline constexpr Tuned tuned[] = {{
{shapes}}};

// The rule of the nearest tuned shape that allows this one, or null where none does.
constexpr const Config* pick(const Shape& shape) {{
  const Config* found = nullptr;
  double nearest = 0;
  for (const Tuned& other : tuned) {{
    if ({mismatches}!allows(other.rule, shape)) continue;
    const double distance = {distance};
    if (found != nullptr && distance >= nearest) continue;
    found = &rules[other.rule];
    nearest = distance;
  }}
  return found;
}}

}}  // namespace {space}
)";

// One line that cannot end its comment early, or run on into the next.
std::string comment_text(const std::string& text) {
  return replace_all(replace_all(printable(text), "\n", " "), "\\", "/");
}

// The members of a struct, and its rows of values in their order.
class Record {
 public:
  Record(const std::vector<Settings>& rows, const std::string& what) : rows_(rows) {
    for (const Setting& first : rows[0]) names_.push_back(first.name);
    for (const Settings& row : rows) {
      const auto is_known = [&](const Setting& one) {
        return std::find(names_.begin(), names_.end(), one.name) != names_.end();
      };
      if (row.size() == names_.size() && std::all_of(row.begin(), row.end(), is_known)) continue;
      reject(concat("one policy cannot cover different ", what, ": ", describe(rows[0]), " and ",
                    describe(row)));
    }
  }

  const std::vector<std::string>& names() const { return names_; }

  bool is_text(const std::string& name) const {
    return any(name, [](const Value& value) { return !value.is_number(); });
  }

  std::string members() const {
    return join(names_, "", [&](const std::string& name) {
      return concat("  ", type_of(name), " ", cxx::identifier(name), ";\n");
    });
  }

  std::string row(std::size_t index) const {
    const auto spell = [&](const std::string& name) {
      const Value& value = at(rows_[index], name);
      return cxx::literal(is_text(name) ? Value{value.text()} : value);
    };
    return concat("{", join(names_, ", ", spell), "}");
  }

 private:
  static const Value& at(const Settings& row, const std::string& name) {
    return std::find_if(row.begin(), row.end(),
                        [&](const Setting& one) { return one.name == name; })
        ->value;
  }

  template <class Test>
  bool any(const std::string& name, Test test) const {
    return std::any_of(rows_.begin(), rows_.end(),
                       [&](const Settings& row) { return test(at(row, name)); });
  }

  std::string type_of(const std::string& name) const {
    if (is_text(name)) return "const char*";
    if (any(name, [](const Value& value) { return !value.is_whole(); })) return "double";
    return any(name, [](const Value& value) { return value.get_if<bool>() == nullptr; })
               ? "long long"
               : "bool";
  }

  std::vector<Settings> rows_;
  std::vector<std::string> names_;
};

// A rule's constraints are the same at all its shapes, except those that pin a dimension.
std::string condition_of(const Policy& policy, std::size_t rule) {
  std::set<std::string> alternatives;
  for (const Shape& shape : policy.shapes) {
    if (shape.rule != rule) continue;
    alternatives.insert(join(shape.constraints, " &&\n             ", [&](const std::string& text) {
      return concat("(", cxx::condition(text, shape.values), ")");
    }));
  }
  if (alternatives.contains("")) return "true";
  return alternatives.size() == 1 ? *alternatives.begin()
                                  : concat("(", join(alternatives, ") ||\n             ("), ")");
}

std::string test_for(const Settings& shape) {
  return join(shape, " && ", [&](const Setting& one) {
    return cxx::condition(concat(one.name, " == ", to_text(sweep::Node{.value = one.value})),
                          shape);
  });
}

std::string render_kernel(const Policy& policy, const std::string& space) {
  std::vector<Settings> tuned;
  for (const Shape& shape : policy.shapes) tuned.push_back(shape.values);
  const Record dimensions(tuned, "dimensions");
  const Record params(policy.rules, "parameters");

  std::string rules;
  std::string conditions;
  for (std::size_t i = 0; i < policy.rules.size(); ++i) {
    rules += concat("    ", params.row(i), ",\n");
    conditions += concat("    case ", i, ":\n");
    for (const Settings& failed : policy.failures[i])
      conditions += concat("      if (", test_for(failed), ") return false;  // it failed here\n");
    conditions += concat("      return ", condition_of(policy, i), ";\n");
  }
  std::string shapes;
  for (std::size_t i = 0; i < policy.shapes.size(); ++i) {
    shapes += concat("    {", dimensions.row(i), ", ", policy.shapes[i].rule, "},  // ",
                     figure(policy.shapes[i].time_us), " us\n");
  }
  std::string mismatches;
  std::vector<std::string> factors;
  for (const std::string& name : dimensions.names()) {
    const std::string both = fmt::format("(shape.{0}, other.shape.{0})", cxx::identifier(name));
    if (dimensions.is_text(name)) {
      mismatches += concat("!detail::same", both, " || ");
    } else {
      factors.push_back("detail::apart" + both);
    }
  }
  const std::string summary = join(summarise(policy), "", [](const std::string& line) {
    return concat("// ", comment_text(line), "\n");
  });
  return fmt::format(
      kernel_text, fmt::arg("summary", summary), fmt::arg("space", space),
      fmt::arg("dimensions", dimensions.members()), fmt::arg("params", params.members()),
      fmt::arg("rules", rules), fmt::arg("conditions", conditions), fmt::arg("shapes", shapes),
      fmt::arg("mismatches", mismatches),
      fmt::arg("distance",
               factors.empty() ? "1" : join(factors, " *\n                            ")));
}

}  // namespace

std::string render_header(const sweep::SweepResult& sweep, const std::vector<Policy>& policies) {
  std::string kernels;
  std::set<std::string> spaces;
  for (const Policy& policy : policies) {
    std::string space = cxx::identifier(policy.kernel);
    while (!spaces.insert(space).second) space += '_';
    kernels += render_kernel(policy, space);
  }
  const DeviceInfo& device = sweep.device;
  const std::string where =
      device.backend == Backend::host
          ? concat(device.name, ": these are CPU times, and no guide to a GPU")
      : sweep.replay
          ? device.name
          : concat(device.name, " (", device.arch, "), in cache mode ", to_string(sweep.cache));
  return fmt::format(header_text, fmt::arg("name", comment_text(sweep.name)),
                     fmt::arg("device", comment_text(where)),
                     fmt::arg("space", cxx::identifier(sweep.name + "_policy")),
                     fmt::arg("helpers", cxx::helpers), fmt::arg("kernels", kernels));
}

}  // namespace kjit::policy
