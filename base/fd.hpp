#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "kjit/error.hpp"

namespace kjit {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Fd() { reset(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  void reset(int fd = -1);

  // A path that opens the same file again, from this process or its children.
  std::string proc_path() const;

 private:
  int fd_ = -1;
};

// Throws "<what>: <the text of errno>".
[[noreturn]] void throw_errno(std::string_view what, ErrorCode code = ErrorCode::internal);

// Stops reading once the result is longer than `max_bytes`.
std::string read_all(const Fd& fd, std::size_t max_bytes = SIZE_MAX);
void write_all(const Fd& fd, std::string_view data);

// Returns false on timeout. A closed peer counts as readable.
bool wait_readable(const Fd& fd, std::chrono::milliseconds timeout);

// Two connected Unix sockets of `type`, such as SOCK_STREAM.
std::pair<Fd, Fd> socket_pair(int type);

// An anonymous in-memory file that contains `data`.
Fd memory_file(std::string_view data);

}  // namespace kjit
