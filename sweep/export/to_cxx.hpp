#pragma once

#include <optional>
#include <string>

#include "kjit/sweep/terms.hpp"

// The names, values and expressions of a sweep file, as C++.
namespace kjit::sweep::to_cxx {

std::string identifier(const std::string& name);
std::string literal(const Value& value);

// Translates a condition into C++ that tests a struct `shape`, using `helpers`. A condition that
// cannot be translated becomes a test that its dimensions have the values in `tuned`.
std::string condition(const std::string& text, const Settings& tuned);

// The same for any expression. Nothing if it cannot be translated.
std::optional<std::string> expression(const std::string& text, const Settings& tuned);

// The value of an expression at the tuned shape.
Value value_at(const std::string& text, const Settings& tuned);

// Python's arithmetic, where it differs from that of C++.
extern const char* const helpers;

}  // namespace kjit::sweep::to_cxx
