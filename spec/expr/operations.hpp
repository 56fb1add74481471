#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kjit/spec/value.hpp"

// The operators and functions of expressions, with Python's meanings. Integers have 64 bits, and an
// overflow is an error.
namespace kjit::spec {

Value apply_unary(std::string_view op, const Value& operand);
Value apply_binary(std::string_view op, const Value& left, const Value& right);
Value apply_function(std::string_view name, const List& arguments);

const std::vector<std::string>& function_names();

}  // namespace kjit::spec
