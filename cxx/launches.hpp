#pragma once

#include <vector>

#include "cxx/tokens.hpp"

namespace kjit::cxx {

// `kernel<<<geometry>>>(arguments)`
struct Launch {
  Tokens kernel;    // such as `a::b<c>`, `name##suffix` or `(*f)`; never empty
  Tokens geometry;  // without the angle brackets
  Tokens rest;      // from the parenthesis of its arguments to the end of the code
};

std::vector<Launch> find_launches(Tokens code);

}  // namespace kjit::cxx
