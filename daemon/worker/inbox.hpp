#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <thread>
#include <vector>

#include "protocol/channel.hpp"

namespace kjit::worker {

// A client's requests, in order. When they come faster than they are served, a second thread reads
// and decodes the next batch meanwhile, because decoding costs half as much as a launch does.
class Inbox {
 public:
  explicit Inbox(protocol::Channel& client) : client_(client), reader_([this] { read_ahead(); }) {}
  ~Inbox();
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;

  // Whether `next` would return at once, or will within `timeout`.
  bool ready(std::chrono::milliseconds timeout);

  // Returns null once the client has disconnected. The request is valid until the next call.
  const protocol::Envelope* next();

  // The next request, if it is already decoded and is a launch that needs no reply. Otherwise null.
  const protocol::Run* pipelined_launch() const;

  // Waits until the second thread has stopped reading, and returns the channel.
  protocol::Channel& channel();

 private:
  using Batch = std::vector<protocol::Envelope>;

  void read_ahead();
  void take_what_has_arrived(Batch& batch);

  protocol::Channel& client_;
  Batch current_;
  std::size_t served_ = 0;
  Batch ahead_;  // owned by the second thread while it is reading
  std::exception_ptr failure_;
  enum class State { idle, reading, stopping };
  std::atomic<State> state_ = State::idle;
  std::thread reader_;
};

}  // namespace kjit::worker
