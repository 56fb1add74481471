#include "daemon/server/listener.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "protocol/endpoint.hpp"

namespace kjit::server {
namespace {

std::uint64_t inode_of(const std::string& path) {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

}  // namespace

Listener::Listener(asio::io_context& loop, std::string path, Fd listener, Fd lock)
    : acceptor_(loop, asio::local::stream_protocol(), listener.release()),
      path_(std::move(path)),
      inode_(inode_of(path_)),
      lock_(std::move(lock)) {}

Task<Fd> Listener::accept() {
  while (is_open()) {
    auto [error, socket] = co_await acceptor_.async_accept(with_error);
    if (!error && protocol::peer_is_same_user(socket.native_handle()))
      co_return Fd(socket.release());
    if (!error) {
      log::warn("refused a client of another user");
    } else if (is_open()) {  // out of descriptors, most likely
      log::warn("cannot accept a client: {}", error.message());
      asio::steady_timer pause(acceptor_.get_executor(), std::chrono::milliseconds(100));
      co_await pause.async_wait(with_error);
    }
  }
  co_return Fd();
}

bool Listener::is_reachable() const { return inode_ != 0 && inode_of(path_) == inode_; }

void Listener::close() {
  if (!is_open()) return;
  if (is_reachable()) ::unlink(path_.c_str());
  acceptor_.close();
  lock_.reset();
}

}  // namespace kjit::server
