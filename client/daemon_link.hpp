#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "protocol/channel.hpp"
#include "protocol/endpoint.hpp"

namespace kjit::client {

class DaemonLink;

struct KernelState {
  std::shared_ptr<DaemonLink> link{};  // null for a library function
  std::shared_ptr<const protocol::Program> program{};
  Variant variant{};
  std::string library{};
  bool with_binary = false;
  std::optional<protocol::Compiled> result{};
};

// The socket to the daemon. Compiles are answered whenever they finish, and other calls wait for
// their own reply. If the daemon exits, another is started and the requests are sent again.
class DaemonLink {
 public:
  // Given no socket, it starts the daemon if need be.
  explicit DaemonLink(protocol::Locations locations, Fd socket = {});

  template <class Reply>
  Reply call(const protocol::Message& request) {
    return protocol::expect<Reply>(exchange(request));
  }

  // Takes the file descriptor that came with a reply.
  Fd take_descriptor() { return channel_.value().take_descriptor(); }

  // The kernels must all have the same program.
  void submit(std::span<const std::shared_ptr<KernelState>> kernels);
  void wait_for(const KernelState& kernel);
  // The same, but it gives up after `timeout`.
  void receive_for(const KernelState& kernel, std::chrono::milliseconds timeout);

  void shut_down();

  const std::string& working_dir() const { return hello_.working_dir; }

 private:
  std::optional<protocol::Message> exchange(const protocol::Message& request);
  // `handshake` returns false if that daemon accepts no more clients.
  enum class IfOlder { keep, replace };
  bool handshake(Fd socket, IfOlder if_older);
  void reconnect();
  // Throws if the daemon is older than this client, which may then only stop it or ask its status.
  void connect_for_work();
  // Stores a compile's result in its KernelState, and returns any other message. Clears `channel_`
  // at the end of the stream.
  std::optional<protocol::Envelope> receive();

  protocol::Locations locations_;
  protocol::Hello hello_;
  std::optional<protocol::Channel> channel_;
  bool daemon_is_older_ = false;
  std::uint64_t next_id_ = 1;
  int reconnects_without_reply_ = 0;
  std::map<std::uint64_t, std::weak_ptr<KernelState>> compiling_;
};

}  // namespace kjit::client
