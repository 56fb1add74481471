#include "daemon/server/connection.hpp"

#include <poll.h>

#include "protocol/channel.hpp"

namespace kjit::server {
namespace {

constexpr std::size_t max_unsent_bytes = 32 << 20;

}  // namespace

Connection::Connection(asio::io_context& loop, Fd socket)
    : socket_(loop, asio::local::stream_protocol(), socket.release()), progress_(loop) {}

Task<std::optional<protocol::Envelope>> Connection::receive() {
  while (unsent_bytes_ > max_unsent_bytes) co_await progress_.wait();
  while (true) {
    if (std::optional<protocol::Envelope> envelope = reader_.next()) co_return envelope;
    const protocol::FrameReader::Space space = reader_.prepare();
    const auto [error, count] =
        co_await socket_.async_read_some(asio::buffer(space.data, space.size), with_error);
    if (error) co_return std::nullopt;
    reader_.commit(count);
  }
}

void Connection::send(std::uint64_t id, const protocol::Message& message, Fd descriptor) {
  if (!socket_.is_open()) return;
  outbox_.push_back({protocol::encode(id, message), std::move(descriptor)});
  unsent_bytes_ += outbox_.back().frame.size();
  if (outbox_.size() == 1) flush();
}

void Connection::flush() {
  while (!outbox_.empty()) {
    auto& [frame, descriptor, sent] = outbox_.front();
    const ssize_t count = protocol::send_some(
        socket_.native_handle(), std::string_view(frame).substr(sent), descriptor.get());
    if (count < 0 && errno != EAGAIN && errno != EINTR) return close();
    if (count < 0) {
      blocked_ = Clock::now();
      return socket_.async_wait(asio::socket_base::wait_write,
                                [self = shared_from_this()](auto /*error*/) {
                                  self->flush();
                                  self->progress_.notify();
                                });
    }
    descriptor.reset();
    sent += count;
    unsent_bytes_ -= count;
    if (sent == frame.size()) outbox_.pop_front();
  }
}

bool Connection::has_hung_up() {
  pollfd watched{socket_.native_handle(), POLLRDHUP, 0};
  return !socket_.is_open() || ::poll(&watched, 1, 0) > 0;
}

void Connection::close() {
  boost::system::error_code ignored;
  socket_.close(ignored);  // NOLINT(bugprone-unused-return-value)
  outbox_.clear();
  unsent_bytes_ = 0;
  progress_.notify();
}

}  // namespace kjit::server
