#include "protocol/channel.hpp"

#include <poll.h>
#include <sched.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace kjit::protocol {
namespace {

struct alignas(cmsghdr) ControlSpace {
  std::array<char, CMSG_SPACE(sizeof(int))> bytes{};
};

}  // namespace

ssize_t send_some(int socket, std::string_view bytes, int descriptor) {
  iovec data{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr header{};
  header.msg_iov = &data;
  header.msg_iovlen = 1;
  ControlSpace control;
  if (descriptor >= 0) {
    header.msg_control = &control;
    header.msg_controllen = sizeof control;
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof descriptor);
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  }
  return ::sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool Channel::send(std::string_view frame) {
  while (!frame.empty()) {
    if (const ssize_t sent = send_some(socket_.get(), frame); sent >= 0) {
      frame.remove_prefix(static_cast<std::size_t>(sent));
      continue;
    }
    if (closed_ || (errno != EAGAIN && errno != EINTR)) return false;
    pollfd watched{socket_.get(), POLLIN | POLLOUT, 0};
    if (::poll(&watched, 1, -1) > 0 && (watched.revents & POLLIN) != 0) read_some();
  }
  return true;
}

void Channel::read_some(int flags) {
  const FrameReader::Space space = reader_.prepare();
  iovec data{space.data, space.size};
  ControlSpace control;
  msghdr header{};
  header.msg_iov = &data;
  header.msg_iovlen = 1;
  header.msg_control = &control;
  header.msg_controllen = sizeof control;
  const ssize_t count = ::recvmsg(socket_.get(), &header, flags | MSG_CMSG_CLOEXEC);
  if (count <= 0) {
    closed_ = count == 0 || (errno != EINTR && errno != EAGAIN);
    return;
  }
  reader_.commit(static_cast<std::size_t>(count));
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&header);
      rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
    descriptors_.emplace_back(descriptor);
  }
}

std::optional<Envelope> Channel::receive() {
  while (true) {
    if (std::optional<Envelope> envelope = reader_.next()) return envelope;
    if (closed_) return std::nullopt;
    read_some();
  }
}

bool Channel::ready(std::chrono::milliseconds timeout) {
  while (!closed_ && !reader_.has_frame()) {
    if (!wait_readable(socket_, timeout)) return false;
    read_some();
  }
  return true;
}

void Channel::spin() {
  if (reader_.has_frame()) return;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(50);
  for (read_some(MSG_DONTWAIT); !closed_ && !reader_.has_frame(); read_some(MSG_DONTWAIT)) {
    if (std::chrono::steady_clock::now() > deadline) return;
    ::sched_yield();  // the peer may be waiting for this very core
  }
}

Fd Channel::take_descriptor() {
  if (descriptors_.empty()) {
    throw Error(ErrorCode::connection_lost,
                "a socket sent by the peer did not arrive; are too many files open?");
  }
  Fd descriptor = std::move(descriptors_.front());
  descriptors_.pop_front();
  return descriptor;
}

}  // namespace kjit::protocol
