#pragma once

#include <sys/types.h>

#include <chrono>
#include <deque>
#include <optional>
#include <string_view>

#include "base/fd.hpp"
#include "protocol/codec.hpp"

namespace kjit::protocol {

// Sends and receives messages with blocking calls. Clients and workers use it; the daemon does not.
class Channel {
 public:
  explicit Channel(Fd socket) : socket_(std::move(socket)) {}

  // Returns false if the peer has disconnected. While the socket is full it keeps reading, so that
  // two peers that both write cannot deadlock.
  bool send(std::string_view frame);
  bool send(std::uint64_t id, const Message& message) { return send(encode(id, message)); }

  // Returns nullopt if the peer has disconnected.
  std::optional<Envelope> receive();

  // Whether `receive` would return at once, or will within `timeout`.
  bool ready(std::chrono::milliseconds timeout = {});

  // Busy-waits for up to 50 us, until `receive` would return at once. Waking a sleeping process can
  // take longer than the launch that it was waiting for.
  void spin();

  // The oldest descriptor that arrived with a message.
  Fd take_descriptor();

  const Fd& socket() const { return socket_; }

 private:
  void read_some(int flags = 0);

  Fd socket_;
  FrameReader reader_;
  std::deque<Fd> descriptors_;
  bool closed_ = false;
};

// One sendmsg that never blocks. `descriptor`, unless it is -1, is sent with the first byte.
ssize_t send_some(int socket, std::string_view bytes, int descriptor = -1);

}  // namespace kjit::protocol
