#pragma once

#include <cmath>
#include <functional>
#include <string>

#include "spec/expr/syntax.hpp"

// Interval arithmetic, which can rule out part of a space before all its parameters have values.
// True is 1 and false is 0. Non-numeric values and unsupported operations are unbounded.
namespace kjit::spec {

// Truth is 1 and falsehood 0. What is not a number, or not understood, is unbounded.
struct Bounds {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;

  bool may_be_true() const { return low != 0 || high != 0; }
  bool may_be_false() const { return low <= 0 && high >= 0; }
};

Bounds bounds_of(const Value& value);
Bounds hull(const Bounds& a, const Bounds& b);

using BoundsOfName = std::function<Bounds(const std::string&)>;

// Every value that the expression can take lies within these.
Bounds bounds_of(const Node& node, const BoundsOfName& of_name);

}  // namespace kjit::spec
