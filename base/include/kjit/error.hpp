#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

namespace kjit {

// These values are sent in messages and stored in the cache. Append new ones, and never reorder.
enum class ErrorCode : std::uint8_t {
  none,
  internal,          // a defect in kjit, or a system call that should not have failed
  invalid_argument,  // the request or its input cannot be used
  version_mismatch,
  unavailable,  // no such compiler, driver or device here
  unsupported,  // the device lacks a feature that the launch needs
  connection_lost,
  storage,
  compile_error,   // the compiler rejected the source
  compiler_crash,  // the compiler aborted or ran out of time
  launch_error,    // the launch was refused; the device is still usable
  out_of_memory,
  fault,      // a kernel crashed, and its worker is gone
  timeout,    // a kernel ran past its limit, and its worker is gone
  data_lost,  // a buffer's contents were lost when its worker ended
  bad_reference,
  cancelled,     // the caller cancelled a sweep
  file_changed,  // a header or a data file changed while a sweep was using it
};

// The one exception type that kjit throws.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message, std::optional<std::size_t> culprit = {})
      : std::runtime_error(message), code_(code), culprit_(culprit) {}

  ErrorCode code() const noexcept { return code_; }

  // The index of the arm that failed, if the error comes from one arm of a timing request.
  std::optional<std::size_t> culprit() const noexcept { return culprit_; }

 private:
  ErrorCode code_;
  std::optional<std::size_t> culprit_;
};

}  // namespace kjit
