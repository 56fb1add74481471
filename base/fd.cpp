#include "base/fd.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace kjit {

void Fd::reset(int fd) {
  if (fd_ >= 0) ::close(fd_);
  fd_ = fd;
}

std::string Fd::proc_path() const { return fmt::format("/proc/{}/fd/{}", ::getpid(), fd_); }

void throw_errno(std::string_view what, ErrorCode code) {
  const int number = errno;
  throw Error(code, fmt::format("{}: {}", what, std::generic_category().message(number)));
}

std::string read_all(const Fd& fd, std::size_t max_bytes) {
  std::string data;
  std::array<char, 65536> chunk;
  while (true) {
    const ssize_t count = ::read(fd.get(), chunk.data(), chunk.size());
    if (count == 0 || data.size() > max_bytes) return data;
    if (count > 0) {
      data.append(chunk.data(), static_cast<std::size_t>(count));
    } else if (errno != EINTR) {
      throw_errno("cannot read", ErrorCode::storage);
    }
  }
}

void write_all(const Fd& fd, std::string_view data) {
  while (!data.empty()) {
    const ssize_t count = ::write(fd.get(), data.data(), data.size());
    if (count >= 0) {
      data.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno != EINTR) {
      throw_errno("cannot write", ErrorCode::storage);
    }
  }
}

bool wait_readable(const Fd& fd, std::chrono::milliseconds timeout) {
  pollfd watched{fd.get(), POLLIN, 0};
  int ready = 0;
  while ((ready = ::poll(&watched, 1, static_cast<int>(timeout.count()))) < 0) {
    if (errno != EINTR) throw_errno("poll");
  }
  return ready > 0;
}

std::pair<Fd, Fd> socket_pair(int type) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno("socketpair");
  return {Fd(ends[0]), Fd(ends[1])};
}

Fd memory_file(std::string_view data) {
  Fd file(::memfd_create("kjit", MFD_CLOEXEC));
  if (!file) throw_errno("memfd_create");
  write_all(file, data);
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

}  // namespace kjit
