#pragma once

#include <string>

#include "kjit/sweep/value.hpp"

// The names, values and expressions of a sweep file, as C++.
namespace kjit::policy::cxx {

std::string identifier(const std::string& name);
std::string literal(const sweep::Value& value);

// A condition on a struct `shape`, in terms of `helpers`. Where C++ cannot say it so simply, it is
// narrowed to the values that its dimensions have in `tuned`.
std::string condition(const std::string& text, const sweep::Settings& tuned);

// Python's arithmetic, where it differs from that of C++.
extern const char* const helpers;

}  // namespace kjit::policy::cxx
