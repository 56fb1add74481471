#pragma once

#include <fmt/core.h>

#include <string>

#include "kjit/error.hpp"

namespace kjit {

// Throws `invalid_argument`. Callers that know the location in a file add it to the message.
[[noreturn]] inline void reject(const std::string& complaint) {
  throw Error(ErrorCode::invalid_argument, complaint);
}

template <class First, class... Rest>
[[noreturn]] void reject(fmt::format_string<const First&, const Rest&...> complaint,
                         const First& first, const Rest&... rest) {
  reject(fmt::format(complaint, first, rest...));
}

}  // namespace kjit
