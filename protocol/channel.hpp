#pragma once

#include <sys/types.h>

#include <chrono>
#include <deque>
#include <optional>
#include <string_view>

#include "base/fd.hpp"
#include "protocol/codec.hpp"

namespace kjit::protocol {

// Messages over a socket, for the ends that may block: clients and workers.
class Channel {
 public:
  explicit Channel(Fd socket) : socket_(std::move(socket)) {}

  // False where the peer has gone. It takes in replies while it waits for room, so two peers that
  // both write cannot deadlock.
  bool send(std::string_view frame);
  bool send(std::uint64_t id, const Message& message) { return send(encode(id, message)); }

  // Nothing where the peer has gone.
  std::optional<Envelope> receive();

  // Whether `receive` would return at once, or will within `timeout`.
  bool ready(std::chrono::milliseconds timeout = {});

  // Polls without sleeping until `receive` would return at once, or for a launch's time. Waking a
  // process can cost more than the launch that it waited for.
  void spin();

  // The oldest descriptor that arrived beside a message.
  Fd take_descriptor();

  const Fd& socket() const { return socket_; }

 private:
  void read_some(int flags = 0);

  Fd socket_;
  FrameReader reader_;
  std::deque<Fd> descriptors_;
  bool closed_ = false;
};

// One sendmsg that never blocks. `descriptor`, unless it is -1, goes with the first byte.
ssize_t send_some(int socket, std::string_view bytes, int descriptor = -1);

}  // namespace kjit::protocol
