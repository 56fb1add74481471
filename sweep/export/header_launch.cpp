#include "sweep/export/header_launch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/reject.hpp"
#include "base/text.hpp"
#include "sweep/export/to_cxx.hpp"

namespace kjit::sweep {
namespace {

constexpr const char* launch_text = R"(
struct Derived {{
{members}}};

struct Step {{
  long long grid[3];
  long long block[3];
  long long shared_bytes;
  long long cluster[3];
  bool pdl;
  bool cooperative;
  long long carve_out;  // -1 leaves it to the driver
}};

struct Launch {{
  Derived derived;
  Step steps[{steps}];
}};

constexpr bool is_rule([[maybe_unused]] const Config& a, [[maybe_unused]] const Config& b) {{
  return {equal};
}}

// The rest of a launch, for the rule that `pick` gave for this shape, or a copy of it.
constexpr Launch launch(const Config* config, [[maybe_unused]] const Shape& shape) {{
  if (config == nullptr) return {{}};
{cases}  return {{}};
}}
)";

const std::string* formula_of(const op::Winner& winner, const std::string& name) {
  const auto found = std::ranges::find(winner.formulas.derived, name, &NamedValue::name);
  return found == winner.formulas.derived.end() ? nullptr : &found->value;
}

// Empty unless the value can be computed in C++ for every rule.
std::string type_of_derived(const Policy& policy, const std::string& name) {
  std::set<std::string> types;
  for (const op::Winner& winner : policy.table.all()) {
    const std::string* formula = formula_of(winner, name);
    if (formula == nullptr || !to_cxx::expression(*formula, winner.shape)) return "";
    const Value value = to_cxx::value_at(*formula, winner.shape);
    types.insert(value.is_whole() ? "long long" : value.is_number() ? "double" : "const char*");
  }
  return types.size() == 1 ? *types.begin() : types.contains("const char*") ? "" : "double";
}

// A size that cannot be translated is in a constraint too, which then allows only the tuned value.
std::string size_in_cxx(const std::string& formula, const op::Winner& winner) {
  const Value value = to_cxx::value_at(formula, winner.shape);
  const std::string text =
      to_cxx::expression(formula, winner.shape).value_or(std::to_string(value.integer()));
  return value.is_whole() ? text : fmt::format("static_cast<long long>({})", text);
}

std::string step_in_cxx(std::vector<std::string> geometry, const op::Winner& winner) {
  if (geometry.size() == 10) geometry.insert(geometry.end(), {"0", "0", "-1"});
  if (geometry.size() != 13) reject("a step of the results does not have ten sizes");
  std::vector<std::string> sizes(geometry.size());
  std::ranges::transform(geometry, sizes.begin(),
                         [&](const std::string& formula) { return size_in_cxx(formula, winner); });
  const auto three = [&](std::size_t first) {
    return fmt::format("{{{}, {}, {}}}", sizes[first], sizes[first + 1], sizes[first + 2]);
  };
  return fmt::format("{{{}, {}, {}, {}, static_cast<bool>({}), static_cast<bool>({}), {}}}",
                     three(0), three(3), sizes[6], three(7), sizes[10], sizes[11], sizes[12]);
}

}  // namespace

std::string test_of_constraints(const op::Winner& winner) {
  return join(winner.formulas.constraints, " &&\n             ", [&](const std::string& text) {
    return fmt::format("({})", to_cxx::condition(text, winner.shape));
  });
}

std::string render_launch(const Policy& policy, const std::string& equal) {
  const std::size_t steps = policy.table.all().at(0).formulas.geometries.size();
  if (steps == 0 || std::ranges::any_of(policy.table.all(), [&](const op::Winner& winner) {
        return winner.formulas.geometries.size() != steps;
      }))
    return "";
  std::vector<NamedValue> members;  // with their types
  for (const NamedValue& derived : policy.table.all()[0].formulas.derived) {
    if (std::string type = type_of_derived(policy, derived.name); !type.empty())
      members.push_back({derived.name, std::move(type)});
  }
  std::set<std::string> cases;
  for (const op::Winner& winner : policy.table.all()) {
    const std::string derived = join(members, ",\n             ", [&](const NamedValue& member) {
      return fmt::format(
          "static_cast<{}>({})", member.value,
          to_cxx::expression(*formula_of(winner, member.name), winner.shape).value_or(""));
    });
    const std::string test = test_of_constraints(winner);
    cases.insert(fmt::format(
        "  if (is_rule(*config, rules[{}]){}) {{\n    return {{{{{}}},\n            "
        "{{{}}}}};\n  }}\n",
        policy.rule_of(winner.params), test.empty() ? "" : " &&\n             " + test, derived,
        join(winner.formulas.geometries, ",\n             ",
             [&](const auto& geometry) { return step_in_cxx(geometry, winner); })));
  }
  const auto declare = [](const NamedValue& member) {
    return fmt::format("  {} {};\n", member.value, to_cxx::identifier(member.name));
  };
  return fmt::format(launch_text, fmt::arg("members", join(members, "", declare)),
                     fmt::arg("steps", steps), fmt::arg("equal", equal),
                     fmt::arg("cases", join(cases, "")));
}

}  // namespace kjit::sweep
