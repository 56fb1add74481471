#pragma once

#include <boost/asio/local/stream_protocol.hpp>
#include <cstdint>
#include <string>

#include "base/fd.hpp"
#include "daemon/server/async.hpp"

namespace kjit::server {

// The listening socket, and the lock that makes this process the daemon.
class Listener {
 public:
  Listener(asio::io_context& loop, std::string path, Fd listener, Fd lock);

  // Waits for a client that belongs to this user. Returns an empty Fd once the listener is closed.
  Task<Fd> accept();

  // False if the socket has been removed or replaced, so that no client can find it.
  bool is_reachable() const;

  // Also releases the lock, so that another daemon can start at once.
  void close();
  bool is_open() const { return acceptor_.is_open(); }

 private:
  asio::local::stream_protocol::acceptor acceptor_;
  std::string path_;
  std::uint64_t inode_;
  Fd lock_;
};

}  // namespace kjit::server
