#pragma once

#include <string>

#include "kjit/error.hpp"

namespace kjit {

// Throws `invalid_argument`. Callers that know the location in a file add it to the message.
[[noreturn]] inline void reject(const std::string& complaint) {
  throw Error(ErrorCode::invalid_argument, complaint);
}

}  // namespace kjit
