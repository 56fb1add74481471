#include "spec/expr/bounds.hpp"

#include <algorithm>

namespace kjit::spec {
namespace {

// Past this a double no longer holds every integer.
constexpr double largest_exact = 0x1p53;

Bounds truth_bounds(bool may_be_true, bool may_be_false) {
  return {may_be_false ? 0.0 : 1.0, may_be_true ? 1.0 : 0.0};
}

bool is_exact(const Bounds& bounds) {
  return bounds.low > -largest_exact && bounds.high < largest_exact;
}

// For an operation that is monotonic in each operand while the other is held fixed.
template <class Operation>
Bounds over_corners(const Bounds& a, const Bounds& b, Operation operation) {
  if (!is_exact(a) || !is_exact(b)) return {};
  const auto [low, high] = std::minmax({operation(a.low, b.low), operation(a.low, b.high),
                                        operation(a.high, b.low), operation(a.high, b.high)});
  return is_exact({low, high}) ? Bounds{low, high} : Bounds();
}

Bounds arithmetic_bounds(const std::string& op, const Bounds& a, const Bounds& b) {
  if (op == "+") return over_corners(a, b, std::plus());
  if (op == "-") return over_corners(a, b, std::minus());
  if (op == "*") return over_corners(a, b, std::multiplies());
  if (op == "min") return over_corners(a, b, [](double x, double y) { return std::min(x, y); });
  if (op == "max") return over_corners(a, b, [](double x, double y) { return std::max(x, y); });
  if (op == "**" && a.low >= 1)
    return over_corners(a, b, [](double x, double y) { return std::pow(x, y); });
  if (b.may_be_false()) return {};  // the remaining operators divide by `b`
  if (op == "%" && a.low >= 0 && a.high < b.low) return a;
  if (op == "%") return {std::min(b.low, 0.0), std::max(b.high, 0.0)};
  const Bounds quotient = over_corners(a, b, std::divides());
  if (op == "//")
    return {std::ceil(quotient.low) - 1,
            std::floor(quotient.high)};  // a double may have rounded up
  if (op == "ceil_div") return {std::ceil(quotient.low), std::floor(quotient.high) + 1};
  return op == "/" ? quotient : Bounds();
}

Bounds comparison_bounds(const std::string& op, const Bounds& a, const Bounds& b) {
  if (op == ">" || op == ">=") return comparison_bounds(op == ">" ? "<" : "<=", b, a);
  if (op == "<") return truth_bounds(a.low < b.high, a.high >= b.low);
  if (op == "<=") return truth_bounds(a.low <= b.high, a.high > b.low);
  const bool overlap = a.low <= b.high && b.low <= a.high;
  const bool may_differ = a.low != b.high || a.high != b.low;
  if (op == "==") return truth_bounds(overlap, may_differ);
  return op == "!=" ? truth_bounds(may_differ, overlap) : truth_bounds(true, true);
}

Bounds chain_bounds(const Node& node, const BoundsOfName& of_name) {
  Bounds all{1, 1};
  Bounds left = bounds_of(node.operands[0], of_name);
  for (auto link = node.operands.begin() + 1; link != node.operands.end(); ++link) {
    const Bounds right = bounds_of(link->operands[0], of_name);
    const Bounds one = comparison_bounds(link->text, left, right);
    all = {std::min(all.low, one.low), std::min(all.high, one.high)};
    left = right;
  }
  return all;
}

// The bounds of `test ? if_true : if_false`.
Bounds choice_bounds(const Bounds& test, const Bounds& if_true, const Bounds& if_false) {
  if (!test.may_be_false()) return if_true;
  return test.may_be_true() ? hull(if_true, if_false) : if_false;
}

}  // namespace

Bounds bounds_of(const Value& value) {
  return value.is_number() && is_exact({value.number(), value.number()})
             ? Bounds{value.number(), value.number()}
             : Bounds();
}

Bounds hull(const Bounds& a, const Bounds& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

Bounds bounds_of(const Node& node, const BoundsOfName& of_name) {
  const auto operand = [&](std::size_t i) { return bounds_of(node.operands[i], of_name); };
  switch (node.kind) {
    case Node::Kind::literal:
      return bounds_of(node.value);
    case Node::Kind::name:
      return of_name(node.text);
    case Node::Kind::unary: {
      const Bounds inner = operand(0);
      return node.text == "not" ? truth_bounds(inner.may_be_false(), inner.may_be_true())
                                : arithmetic_bounds(node.text, {0, 0}, inner);
    }
    case Node::Kind::binary:
    case Node::Kind::call:
      return node.operands.size() == 2 ? arithmetic_bounds(node.text, operand(0), operand(1))
                                       : Bounds();
    case Node::Kind::logical: {
      const Bounds left = operand(0);
      return node.text == "or"
                 ? choice_bounds(left, left, operand(1))
                 : choice_bounds(left, operand(1), is_exact(left) ? Bounds{0, 0} : left);
    }
    case Node::Kind::conditional:
      return choice_bounds(operand(1), operand(0), operand(2));
    case Node::Kind::chain:
      return chain_bounds(node, of_name);
    default:
      return {};
  }
}

}  // namespace kjit::spec
