#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <thread>
#include <vector>

#include "protocol/channel.hpp"

namespace kjit::worker {

// A client's requests, in order. When they come faster than they are served, a second thread reads
// and decodes the next batch meanwhile, since that costs half as much as a launch does.
class Inbox {
 public:
  explicit Inbox(protocol::Channel& client) : client_(client), reader_([this] { read_ahead(); }) {}
  ~Inbox();
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;

  // Whether `next` would return at once, or will within `timeout`.
  bool ready(std::chrono::milliseconds timeout);

  // Null once the client has gone. The request lasts until the next call.
  const protocol::Envelope* next();

  // What `next` would give, if that is at hand already and is a launch that wants no reply.
  const protocol::Run* pipelined_launch() const;

  // The channel, once the second thread is off it.
  protocol::Channel& channel();

 private:
  using Batch = std::vector<protocol::Envelope>;

  void read_ahead();
  void take_what_has_arrived(Batch& batch);

  protocol::Channel& client_;
  Batch current_;
  std::size_t served_ = 0;
  Batch ahead_;  // the second thread's while it is reading
  std::exception_ptr failure_;
  enum class State { idle, reading, stopping };
  std::atomic<State> state_ = State::idle;
  std::thread reader_;
};

}  // namespace kjit::worker
