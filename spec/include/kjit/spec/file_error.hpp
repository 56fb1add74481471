#pragma once

#include <string>

#include "kjit/error.hpp"

namespace kjit::spec {

// A mistake in a sweep file, or in an option that changes one. The message starts with the
// location: "gemv.toml:21:9: unknown name ...".
class FileError : public Error {
 public:
  explicit FileError(const std::string& message) : Error(ErrorCode::invalid_argument, message) {}
};

}  // namespace kjit::spec
