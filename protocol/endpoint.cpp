#include "protocol/endpoint.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace kjit::protocol {
namespace {

std::string host_name() {
  utsname system{};
  ::uname(&system);
  return system.nodename;
}

// The XDG specification has relative values ignored.
std::string xdg_dir(const char* variable, const std::string& fallback) {
  const std::string value = environment_variable(variable);
  return value.starts_with('/') ? value + "/kjit" : fallback;
}

// sun_path holds 107 bytes, which a deep KJIT_HOME can pass; an open folder gives it a short name.
class Address {
 public:
  explicit Address(std::string path) {
    if (path.size() >= sizeof address_.sun_path) {
      folder_.reset(::open(parent_path(path).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
      path = concat(folder_.proc_path(), "/", file_name(path));
    }
    address_.sun_family = AF_UNIX;
    path.copy(address_.sun_path, sizeof address_.sun_path - 1);
  }

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }
  static constexpr socklen_t size = sizeof(sockaddr_un);

 private:
  Fd folder_;
  sockaddr_un address_{};
};

Fd unix_socket() {
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!socket) throw_errno("cannot create a socket");
  return socket;
}

}  // namespace

Locations Locations::from_environment() {
  if (const std::string home = environment_variable("KJIT_HOME"); !home.empty()) {
    const std::string dir = resolve_path(current_directory(), home);
    const std::string runtime = concat(dir, "/run-", host_name());
    return {runtime, dir, dir, runtime + "/scratch"};
  }
  std::string home = environment_variable("HOME");
  if (!home.starts_with('/')) home = user_temporary_dir();
  // XDG_RUNTIME_DIR outlives its folder in su sessions and batch jobs.
  const bool has_runtime = ::access(environment_variable("XDG_RUNTIME_DIR").c_str(), W_OK) == 0;
  const std::string runtime =
      has_runtime ? xdg_dir("XDG_RUNTIME_DIR", user_temporary_dir()) : user_temporary_dir();
  // The runtime folder is a small tmpfs, and a precompiled header can take 200 MB.
  return {runtime, xdg_dir("XDG_CACHE_HOME", home + "/.cache/kjit"),
          xdg_dir("XDG_STATE_HOME", home + "/.local/state/kjit"),
          concat(user_temporary_dir(), "/scratch", replace_all(runtime, "/", "-"))};
}

std::string user_temporary_dir() { return concat("/tmp/kjit-", ::geteuid()); }

void make_private_directory(const std::string& path) {
  make_directories(path);
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0) throw_errno("cannot examine " + path);
  if (!S_ISDIR(status.st_mode) || status.st_uid != ::geteuid()) {
    throw Error(ErrorCode::unavailable,
                concat(path, " is a link or belongs to another user; remove it, or set KJIT_HOME"));
  }
  if ((status.st_mode & 0777) != 0700 && ::chmod(path.c_str(), 0700) != 0) {
    throw_errno("cannot make " + path + " private");
  }
}

Fd listen_on(const Locations& locations) {
  Fd socket = unix_socket();
  ::unlink(locations.socket().c_str());
  if (::bind(socket.get(), Address(locations.socket()).get(), Address::size) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    throw_errno("cannot listen on " + locations.socket(), ErrorCode::unavailable);
  }
  return socket;
}

Fd connect_to(const Locations& locations) {
  Fd socket = unix_socket();
  while (::connect(socket.get(), Address(locations.socket()).get(), Address::size) != 0) {
    if (errno == ENOENT || errno == ECONNREFUSED || errno == ENOTDIR) return {};
    if (errno != EINTR)
      throw_errno("cannot connect to " + locations.socket(), ErrorCode::unavailable);
  }
  if (!peer_is_same_user(socket.get())) {
    throw Error(ErrorCode::unavailable,
                concat("the daemon at ", locations.socket(), " belongs to another user"));
  }
  return socket;
}

bool peer_is_same_user(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == ::geteuid();
}

}  // namespace kjit::protocol
