#pragma once

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/socket.h>

#include <csignal>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/process.hpp"

namespace kjit::test {

// Empty where it is not installed.
inline std::string find_server(const std::string& name) {
  const std::string path = find_program(name);
  return path.empty() ? find_program("/usr/sbin/" + name) : path;
}

// A socket on the loopback address, bound to a port that was free.
struct Port {
  Port() {
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (::bind(socket.get(), generic, size) != 0 ||
        ::getsockname(socket.get(), generic, &size) != 0)
      throw_errno("cannot find a free port");
    number = ntohs(address.sin_port);
  }

  Fd socket{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  int number = 0;
};

// A program that runs for as long as this does. It writes to NAME.out in the working folder.
class Server {
 public:
  Server(const std::string& name, std::vector<std::string> arguments) {
    const Fd log(::open((name + ".out").c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    arguments.insert(arguments.begin(), find_server(name));
    pid_ = spawn({.arguments = arguments, .descriptors = {{log.get(), 1}, {log.get(), 2}}});
  }
  ~Server() {
    signal(SIGKILL);
    wait_for_exit(pid_);
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  void signal(int number) const { ::kill(pid_, number); }

 private:
  pid_t pid_;
};

}  // namespace kjit::test
