#include "client/daemon_link.hpp"

#include "client/daemon_start.hpp"

namespace kjit::client {
namespace {

constexpr int max_reconnects = 4;
constexpr std::chrono::seconds handshake_timeout{60};

}  // namespace

DaemonLink::DaemonLink(protocol::Locations locations, Fd socket)
    : locations_(std::move(locations)), hello_(make_hello()) {
  if (!socket || !handshake(std::move(socket), IfOlder::keep)) reconnect();
}

bool DaemonLink::handshake(Fd socket, IfOlder if_older) {
  protocol::Channel channel(std::move(socket));
  const auto ask = [&](const protocol::Message& request) {
    channel.send(next_id_++, request);
    if (channel.ready(handshake_timeout)) return channel.receive();
    throw Error(ErrorCode::unavailable, "the daemon does not answer; see " + locations_.log());
  };
  std::optional<protocol::Envelope> reply = ask(hello_);
  if (!reply) return false;  // the daemon was exiting
  const std::uint32_t revision =
      protocol::expect<protocol::Welcome>(std::move(reply->message)).revision;
  daemon_is_older_ = revision < protocol::current_revision;
  if (daemon_is_older_ && if_older == IfOlder::replace && revision < installed_revision()) {
    reply = ask(protocol::Retire{});
    if (!reply || (reply->message && std::holds_alternative<protocol::Done>(*reply->message)))
      return false;
  }
  channel_ = std::move(channel);
  return true;
}

void DaemonLink::reconnect() {
  do {
    if (++reconnects_without_reply_ > max_reconnects) {
      reconnects_without_reply_ = 0;
      throw Error(ErrorCode::connection_lost,
                  "the daemon keeps going away; see " + locations_.log());
    }
  } while (!handshake(connect_or_start(locations_), IfOlder::replace));
  if (daemon_is_older_) return;

  std::vector<std::shared_ptr<KernelState>> run;  // of one program
  for (const auto& [id, pending] : std::exchange(compiling_, {})) {
    std::shared_ptr<KernelState> kernel = pending.lock();
    if (!kernel) continue;
    if (!run.empty() && (run[0]->program != kernel->program || kernel->with_binary))
      submit(std::exchange(run, {}));
    run.push_back(std::move(kernel));
  }
  submit(run);
}

// An older daemon would ignore the fields that it does not know, and answer as if they were unset.
void DaemonLink::connect_for_work() {
  if (!channel_) reconnect();
  if (!daemon_is_older_) return;
  channel_.reset();  // a later call may find a newer one
  reconnects_without_reply_ = 0;
  throw Error(
      ErrorCode::version_mismatch,
      "the running kjitd is older than this program; run `kjit daemon stop`, and check that "
      "the kjitd on PATH or in KJIT_DAEMON is of this program's release");
}

std::optional<protocol::Envelope> DaemonLink::receive() {
  std::optional<protocol::Envelope> envelope = channel_.value().receive();
  if (!envelope) {
    channel_.reset();
    return std::nullopt;
  }
  reconnects_without_reply_ = 0;
  // With id 0 the daemon sends the reason that it is closing the connection. Throw that.
  if (envelope->id == 0) protocol::expect<protocol::Done>(envelope->message);
  const auto pending = compiling_.extract(envelope->id);
  if (!pending) return envelope;
  if (const std::shared_ptr<KernelState> kernel = pending.mapped().lock()) {
    kernel->result = protocol::expect<protocol::Compiled>(std::move(envelope->message));
  }
  return std::nullopt;
}

std::optional<protocol::Message> DaemonLink::exchange(const protocol::Message& request) {
  while (true) {
    if (!std::holds_alternative<protocol::GetStatus>(request)) connect_for_work();
    if (!channel_) reconnect();
    const std::uint64_t id = next_id_++;
    channel_.value().send(id, request);  // a failure shows as the end of the stream
    while (channel_) {
      std::optional<protocol::Envelope> reply = receive();
      if (reply && reply->id == id) return std::move(reply->message);
    }
  }
}

void DaemonLink::submit(std::span<const std::shared_ptr<KernelState>> kernels) {
  connect_for_work();
  while (!kernels.empty()) {
    const auto part = kernels.first(std::min(kernels.size(), protocol::max_variants_per_request));
    kernels = kernels.subspan(part.size());
    protocol::Compile request{*part[0]->program, {}, part[0]->with_binary};
    for (const std::shared_ptr<KernelState>& kernel : part)
      request.variants.push_back(kernel->variant);
    channel_.value().send(next_id_, std::move(request));
    for (const std::shared_ptr<KernelState>& kernel : part)
      compiling_.emplace_hint(compiling_.end(), next_id_++, kernel);
  }
}

void DaemonLink::wait_for(const KernelState& kernel) {
  while (!kernel.result) {
    connect_for_work();
    receive();
  }
}

void DaemonLink::receive_for(const KernelState& kernel, std::chrono::milliseconds timeout) {
  using namespace std::chrono;
  const auto deadline = steady_clock::now() + timeout;
  while (!kernel.result) {
    connect_for_work();
    const auto left = ceil<milliseconds>(deadline - steady_clock::now());
    if (!channel_.value().ready(std::max(left, 0ms))) return;
    receive();
  }
}

void DaemonLink::shut_down() {
  if (channel_) channel_->send(next_id_++, protocol::Shutdown{});
  while (channel_) receive();
}

}  // namespace kjit::client
