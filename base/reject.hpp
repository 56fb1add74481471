#pragma once

#include <string>

#include "kjit/error.hpp"

namespace kjit {

// Throws for input that cannot be used. A caller that knows the place in a file adds it.
[[noreturn]] inline void reject(const std::string& complaint) {
  throw Error(ErrorCode::invalid_argument, complaint);
}

}  // namespace kjit
