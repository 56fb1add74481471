// With compile/intercept.cpp, this is the library that is preloaded into an offline compiler. It
// asks the compile worker about each path, over a socket that it inherits.
#include "daemon/backends/preload.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "daemon/compile/intercept.hpp"

namespace kjit::compile {

const char* redirect(const char* path, FileAccess access) noexcept {
  using backends::preload_socket;
  thread_local backends::PathMessage message;
  const std::size_t length = path != nullptr ? std::strlen(path) : message.size();
  if (length + 1 >= message.size()) return path;
  const int saved = errno;
  message[0] = static_cast<char>(access);
  std::memcpy(&message[1], path, length);
  if (::send(preload_socket, message.data(), length + 1, MSG_NOSIGNAL) < 0 ||
      ::recv(preload_socket, message.data(), message.size(), 0) <= 0) {
    return path;  // The worker then sees no prelude, and knows not to cache the result.
  }
  errno = saved;
  return message.data();
}

}  // namespace kjit::compile
