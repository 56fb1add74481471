#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

namespace kjit {

// These values travel on the wire and rest in the cache: append, never reorder.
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
  launch_error,    // the launch was refused, and the device is unharmed
  out_of_memory,
  fault,      // a kernel crashed, and its worker is gone
  timeout,    // a kernel ran past its limit, and its worker is gone
  data_lost,  // a buffer's contents went with its worker
  bad_reference,
  cancelled,  // the caller cancelled a sweep
};

// The one exception type that kjit throws.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message, std::optional<std::size_t> culprit = {})
      : std::runtime_error(message), code_(code), culprit_(culprit) {}

  ErrorCode code() const noexcept { return code_; }

  // Which arm of a timing request failed, where one did.
  std::optional<std::size_t> culprit() const noexcept { return culprit_; }

 private:
  ErrorCode code_;
  std::optional<std::size_t> culprit_;
};

}  // namespace kjit
