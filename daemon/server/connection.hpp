#pragma once

#include <boost/asio/local/stream_protocol.hpp>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "base/fd.hpp"
#include "daemon/server/async.hpp"
#include "protocol/codec.hpp"

namespace kjit::server {

// Sends and receives messages without blocking the event loop.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(asio::io_context& loop, Fd socket);

  // Returns nullopt once the peer has disconnected. Waits first if too many replies are still
  // unsent.
  Task<std::optional<protocol::Envelope>> receive();

  // Queues whatever the socket cannot take now. Does nothing once the peer has disconnected.
  void send(std::uint64_t id, const protocol::Message& message, Fd descriptor = {});

  // Whether replies are queued, and the peer has read none of them since `cutoff`.
  bool is_stalled_since(Clock::time_point cutoff) const {
    return !outbox_.empty() && blocked_ < cutoff;
  }

  bool has_hung_up();
  void close();

 private:
  struct Outgoing {
    std::string frame;
    Fd descriptor;
    std::size_t sent = 0;
  };

  void flush();

  asio::local::stream_protocol::socket socket_;
  protocol::FrameReader reader_;
  std::deque<Outgoing> outbox_;
  std::size_t unsent_bytes_ = 0;
  Clock::time_point blocked_;
  Signal progress_;
};

}  // namespace kjit::server
