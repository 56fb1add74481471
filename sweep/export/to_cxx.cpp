#include "sweep/export/to_cxx.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/reject.hpp"
#include "base/text.hpp"
#include "spec/expr/expression.hpp"

namespace kjit::sweep::to_cxx {
namespace {

using spec::Node;

const std::vector<std::string> reserved = split(
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t "
    "char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr "
    "constinit continue decltype default delete detail do double dynamic_cast else enum explicit "
    "export "
    "extern false float for friend goto if inline int linux long mutable namespace new noexcept "
    "not "
    "not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires "
    "return short signed sizeof static static_assert static_cast struct switch template this "
    "thread_local throw true try typedef typeid typename union unix unsigned using virtual void "
    "volatile wchar_t while xor xor_eq Config Shape",
    ' ');

struct Untranslatable {};

class Translator {
 public:
  explicit Translator(const Settings& tuned) : tuned_(tuned) {}

  // The generated condition is false, instead of crashing, if it would divide by zero.
  std::string guarded(const spec::Node& node) const {
    std::vector<std::string> tests;
    guard_divisors(node, tests);
    tests.push_back(tests.empty() ? (*this)(node) : bracketed(node));
    return join(tests, " && ");
  }

  std::string operator()(const spec::Node& node) const {
    const auto operand = [&](std::size_t i) { return bracketed(node.operands.at(i)); };
    switch (node.kind) {
      case spec::Node::Kind::literal:
        if (node.value.is_number() || node.value.get_if<std::string>() != nullptr)
          return literal(node.value);
        break;
      case spec::Node::Kind::name:
        return "shape." + identifier(node.text);
      case spec::Node::Kind::unary:
        return fmt::format("{}{}", node.text == "not" ? "!" : node.text, operand(0));
      case spec::Node::Kind::binary:
        return binary(node);
      case spec::Node::Kind::logical:
        // In Python, `and` and `or` give one of their operands. That matches && and || only if both
        // operands are booleans.
        if (!is_truth(node))
          return fmt::format("{} ? {} : {}", operand(0), operand(node.text == "or" ? 0 : 1),
                             operand(node.text == "or" ? 1 : 0));
        return fmt::format("{}{}{}", operand(0), node.text == "or" ? " || " : " && ", operand(1));
      case spec::Node::Kind::conditional:
        return fmt::format("{} ? {} : {}", operand(1), operand(0), operand(2));
      case spec::Node::Kind::chain:
        return chain(node);
      case spec::Node::Kind::call:
        return call(node);
      case spec::Node::Kind::list:
      case spec::Node::Kind::comprehension:
        break;
    }
    throw Untranslatable();
  }

 private:
  static bool is_truth(const spec::Node& node) {
    if (node.kind == spec::Node::Kind::logical)
      return is_truth(node.operands[0]) && is_truth(node.operands[1]);
    return node.kind == spec::Node::Kind::chain ||
           (node.kind == spec::Node::Kind::unary && node.text == "not") ||
           node.value.get_if<bool>() != nullptr;
  }

  template <class T>
  bool gives(const spec::Node& node) const {
    return value_of(node).get_if<T>() != nullptr;
  }

  // Evaluates the node at the tuned shape.
  Value value_of(const spec::Node& node) const try {
    const auto lookup = [&](const std::string& name) {
      for (const Setting& dimension : tuned_) {
        if (dimension.name == name) return dimension.value;
      }
      reject("'{}' is not a dimension", name);
    };
    return spec::Expression::from_tree(node, {}).evaluate(lookup);
  } catch (const Error&) {
    throw Untranslatable();
  }

  void require_whole(const std::vector<spec::Node>& nodes) const {
    if (std::any_of(nodes.begin(), nodes.end(),
                    [&](const spec::Node& node) { return gives<double>(node); }))
      throw Untranslatable();
  }

  // Innermost first, so that each is safe to evaluate once the guards before it have passed.
  void guard_divisors(const spec::Node& node, std::vector<std::string>& guards) const {
    for (const spec::Node& operand : node.operands) guard_divisors(operand, guards);
    const bool divides = node.text == "/" || node.text == "//" || node.text == "%" ||
                         (node.kind == spec::Node::Kind::call && node.text == "ceil_div");
    if (!divides || node.operands.at(1).kind == spec::Node::Kind::literal) return;
    if (value_of(node.operands[1]).number() == 0) throw Untranslatable();  // in a branch not taken
    const std::string guard = bracketed(node.operands[1]) + " != 0";
    if (std::find(guards.begin(), guards.end(), guard) == guards.end()) guards.push_back(guard);
  }

  std::string bracketed(const spec::Node& node) const {
    const std::string text = (*this)(node);
    return node.kind <= spec::Node::Kind::call && !text.starts_with('-')
               ? text
               : fmt::format("({})", text);
  }

  std::string binary(const spec::Node& node) const {
    static const std::map<std::string, std::string> named{
        {"//", "floor_div"}, {"%", "modulo"}, {"**", "power"}};
    const spec::Node& left = node.operands[0];
    const spec::Node& right = node.operands[1];
    if (node.text == "/") return fmt::format("1.0 * {} / {}", bracketed(left), bracketed(right));
    const bool is_unbounded = (node.text == "<<" || node.text == ">>" || node.text == "**") &&
                              right.kind != spec::Node::Kind::literal;
    if (node.text == "[" || is_unbounded || (named.contains(node.text) && gives<double>(node)))
      throw Untranslatable();
    if (named.contains(node.text))
      return fmt::format("detail::{}({}, {})", named.at(node.text), (*this)(left), (*this)(right));
    return fmt::format("{} {} {}", bracketed(left), node.text, bracketed(right));
  }

  std::string call(const spec::Node& node) const {
    const std::vector<spec::Node>& arguments = node.operands;
    const bool folds = (node.text == "min" || node.text == "max") && arguments.size() > 1;
    if (!folds && node.text != "ceil_div") throw Untranslatable();
    if (!folds) require_whole(arguments);
    std::string text = (*this)(arguments.at(0));
    const std::string function = node.text == "min"   ? "least"
                                 : node.text == "max" ? "most"
                                                      : node.text;
    for (std::size_t i = 1; i < arguments.size(); ++i)
      text = fmt::format("detail::{}({}, {})", function, text, (*this)(arguments[i]));
    return text;
  }

  std::string compare(const spec::Node& left, const std::string& op,
                      const spec::Node& right) const {
    if (op == "not in") return fmt::format("!{}", compare(left, "in", right));
    if (op == "in") return fmt::format("({})", membership(left, right));
    if (gives<std::string>(left) != gives<std::string>(right)) throw Untranslatable();
    if (gives<std::string>(left))
      return fmt::format("{}detail::same({}, {})", op == "==" ? "" : "!", (*this)(left),
                         (*this)(right));
    return fmt::format("{} {} {}", bracketed(left), op, bracketed(right));
  }

  std::string membership(const spec::Node& item, const spec::Node& list) const {
    std::vector<spec::Node> items = list.operands;
    if (list.kind == spec::Node::Kind::call && list.text == "range") {
      if (items.size() == 1) items.insert(items.begin(), spec::Node{.value = {std::int64_t{0}}});
      items.resize(3, spec::Node{.value = {std::int64_t{1}}});
      require_whole(items);
      require_whole({item});
      if (items[2].kind != spec::Node::Kind::literal) throw Untranslatable();
      return fmt::format("detail::in_range({}, {})", (*this)(item), join(items, ", ", *this));
    }
    if (const auto* values = list.value.get_if<List>()) {
      for (const Value& value : *values) items.push_back({.value = value});
    } else if (list.kind != spec::Node::Kind::list) {
      throw Untranslatable();
    }
    return items.empty() ? "false" : join(items, " || ", [&](const spec::Node& other) {
      return compare(item, "==", other);
    });
  }

  std::string chain(const spec::Node& node) const {
    std::vector<std::string> tests;
    const spec::Node* left = node.operands.data();
    for (auto link = node.operands.begin() + 1; link != node.operands.end(); ++link) {
      tests.push_back(compare(*left, link->text, link->operands[0]));
      left = link->operands.data();
    }
    return join(tests, " && ");
  }

  const Settings& tuned_;
};

}  // namespace

const char* const helpers =
    R"(constexpr long long modulo(long long a, long long b) { return (a % b + b) % b; }
constexpr long long floor_div(long long a, long long b) { return (a - modulo(a, b)) / b; }
constexpr long long ceil_div(long long a, long long b) { return -floor_div(-a, b); }
constexpr long long power(long long a, long long b) { return b <= 0 ? 1 : a * power(a, b - 1); }
template <class A, class B>
constexpr auto least(A a, B b) { return b < a ? b : a; }
template <class A, class B>
constexpr auto most(A a, B b) { return a < b ? b : a; }
constexpr bool in_range(long long a, long long start, long long stop, long long step) {
  return (step > 0 ? start <= a && a < stop : stop < a && a <= start) && (a - start) % step == 0;
}
constexpr bool same(const char* a, const char* b) { return *a == *b && (!*a || same(a + 1, b + 1)); }
)";

std::string identifier(const std::string& name) {
  std::string safe = name;
  std::replace_if(
      safe.begin(), safe.end(), [](char c) { return !is_identifier_char(c); }, '_');
  if (!is_identifier(safe)) safe.insert(0, "k");
  return std::find(reserved.begin(), reserved.end(), safe) == reserved.end() ? safe : safe + "_";
}

std::string literal(const Value& value) {
  const auto* words = value.get_if<std::string>();
  if (words == nullptr) return value.text();
  std::string text = "\"";
  for (const unsigned char c : *words)
    text += c < ' ' || c == '"' || c == '\\' ? fmt::format("\\{:03o}", c)
                                             : std::string(1, static_cast<char>(c));
  return text + "\"";
}

Value value_at(const std::string& text, const Settings& tuned) {
  return spec::Expression::parse(text, {"a formula of the results"})
      .evaluate([&](const std::string& name) {
        const Value* value = find_value(tuned, name);
        if (value == nullptr) reject("'{}' is not a dimension", name);
        return *value;
      });
}

std::optional<std::string> expression(const std::string& text, const Settings& tuned) try {
  return Translator(tuned)(spec::Expression::parse(text, {"a formula of the results"}).tree());
} catch (const Untranslatable&) {
  return std::nullopt;
}

std::string condition(const std::string& text, const Settings& tuned) {
  const spec::Expression parsed = spec::Expression::parse(text, {"a constraint of the results"});
  std::vector<spec::NameUse> uses;
  parsed.collect_names(uses);
  spec::Node pins{.value = {true}};
  for (const spec::NameUse& use : uses) {
    const auto found = std::find_if(tuned.begin(), tuned.end(),
                                    [&](const Setting& value) { return value.name == use.name; });
    if (found == tuned.end()) use.location.fail(fmt::format("'{}' is not a dimension", use.name));
    const spec::Node pin = spec::parse_expression(
        fmt::format("{} == {}", use.name, to_text(spec::Node{.value = found->value})));
    pins = pins.kind == spec::Node::Kind::literal
               ? pin
               : spec::Node{spec::Node::Kind::logical, 0, "and", {pins, pin}};
  }
  const Translator translate(tuned);
  try {
    return translate.guarded(parsed.tree());
  } catch (const Untranslatable&) {
    return translate(pins);
  }
}

}  // namespace kjit::sweep::to_cxx
