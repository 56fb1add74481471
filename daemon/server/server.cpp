#include "daemon/server/server.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <boost/asio/signal_set.hpp>

#include "base/files.hpp"
#include "base/scope_exit.hpp"
#include "base/text.hpp"
#include "daemon/server/compile_service.hpp"
#include "daemon/server/device_pool.hpp"
#include "daemon/server/measurement_log.hpp"

namespace kjit::server {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto housekeeping_period = 1s;
constexpr auto worker_idle_limit = 2min;

struct Peer {
  std::shared_ptr<Connection> connection;
  std::shared_ptr<Caller> caller;
};

class Server {
 public:
  Server(const protocol::Locations& locations, Fd listener, std::chrono::seconds idle_limit)
      : runtime_(locations),
        acceptor_(runtime_.loop, asio::local::stream_protocol(), listener.release()),
        idle_limit_(idle_limit),
        cache_(std::in_place, locations.cache_dir),
        measurements_(std::in_place, locations.state_dir),
        compiler_(runtime_, *cache_),
        devices_(runtime_, compiler_) {}

  void run() {
    asio::signal_set signals(runtime_.loop, SIGINT, SIGTERM);
    signals.async_wait([this](auto /*error*/, int /*signal*/) { stop("a signal"); });
    start(runtime_.loop, accept_clients());
    start(runtime_.loop, keep_house());
    runtime_.loop.run();

    acceptor_.close();  // or it could outlive the socket of the client that waits for the end
    runtime_.disk.finish();
    cache_->flush();
    cache_.reset();
    measurements_.reset();
    end_all_workers(runtime_);
  }

 private:
  void stop(std::string_view cause) {
    log::info("stopping on {}", cause);
    runtime_.loop.stop();
  }

  Task<> accept_clients() {
    asio::steady_timer pause(runtime_.loop);
    while (true) {
      auto [error, socket] = co_await acceptor_.async_accept(with_error);
      if (error) {  // out of descriptors, most likely
        log::warn("cannot accept a client: {}", error.message());
        pause.expires_after(100ms);
        co_await pause.async_wait(with_error);
      } else if (protocol::peer_is_same_user(socket.native_handle())) {
        start(runtime_.loop,
              serve_client(std::make_shared<Connection>(runtime_.loop, Fd(socket.release()))));
      } else {
        log::warn("refused a client of another user");
      }
    }
  }

  Task<> keep_house() {
    asio::steady_timer timer(runtime_.loop);
    auto is_reachable = [this] {
      cache_->flush();
      return ::access(runtime_.locations.socket().c_str(), F_OK) == 0;
    };
    while (true) {
      timer.expires_after(housekeeping_period);
      co_await timer.async_wait(with_error);
      const bool reachable = co_await runtime_.disk.run(is_reachable);
      compiler_.retire_workers_idle_since(Clock::now() - worker_idle_limit);
      devices_.retire_spares_idle_since(Clock::now() - worker_idle_limit);
      if (clients_ > 0) continue;
      if (!reachable) stop("the removal of its socket");
      if (idle_limit_ > 0s && Clock::now() - last_client_ > idle_limit_) stop("idleness");
    }
  }

  Task<> serve_client(std::shared_ptr<Connection> connection) {
    const Peer peer{connection, std::make_shared<Caller>(Caller{++last_client_id_})};
    ++clients_;
    const ScopeExit leave([&] {
      --clients_;
      last_client_ = Clock::now();
      peer.caller->gone = true;
      compiler_.forget(peer.caller->id);
      connection->close();
    });
    try {
      std::optional<protocol::Envelope> request = co_await connection->receive();
      if (request) greet(peer, std::move(*request));
      while (request) {
        request = co_await connection->receive();
        if (request) route(peer, std::move(*request));
      }
    } catch (const std::exception& error) {
      connection->send(0, protocol::to_failure(error));
    }
  }

  void greet(const Peer& peer, protocol::Envelope request) {
    auto hello = protocol::expect<protocol::Hello>(std::move(request.message));
    if (hello.version != protocol::current_version) {
      throw Error(
          ErrorCode::version_mismatch,
          concat("this client speaks protocol version ", hello.version, ", but the running kjitd ",
                 KJIT_VERSION, " (pid ", ::getpid(), ") speaks version ", protocol::current_version,
                 "; stop it with its own `kjit daemon stop`, or with `kill ", ::getpid(), "`"));
    }
    peer.caller->working_dir = std::move(hello.working_dir);
    peer.caller->environment = std::move(hello.environment);
    peer.connection->send(request.id,
                          protocol::Welcome{protocol::current_version, status().compile_slots});
  }

  void route(const Peer& peer, protocol::Envelope request) {
    if (!request.message) {
      const protocol::Failure unknown{
          ErrorCode::version_mismatch,
          "the running kjitd is older than this client; run `kjit daemon stop`"};
      return peer.connection->send(request.id, unknown);
    }
    std::visit([&](auto& body) { handle(peer, request.id, std::move(body)); }, *request.message);
  }

  void handle(const Peer& peer, std::uint64_t id, protocol::GetStatus /*request*/) {
    peer.connection->send(id, status());
  }

  void handle(const Peer& /*peer*/, std::uint64_t /*id*/, protocol::Shutdown /*request*/) {
    stop("request");
  }

  void handle(const Peer& peer, std::uint64_t id, protocol::Compile request) {
    compiler_.submit(
        peer.caller, std::move(request),
        [connection = peer.connection, id](std::size_t index, protocol::Compiled result) {
          connection->send(id + index, std::move(result));
        });
  }

  void handle(const Peer& peer, std::uint64_t id, protocol::ListDevices /*request*/) {
    start(runtime_.loop, reply_with(peer, id, devices_.list(peer.caller->environment)));
  }

  void handle(const Peer& peer, std::uint64_t id, protocol::OpenDevice request) {
    start(runtime_.loop, open_device(peer, id, request));
  }

  // Whatever one of the stores can answer goes to the disk thread.
  template <class Request>
  void handle(const Peer& peer, std::uint64_t id, Request request) {
    std::function<protocol::Message()> job;
    if constexpr (requires(KernelCache & store) { store.handle(request); }) {
      job = [this, request = std::move(request)] { return cache_->handle(request); };
    } else if constexpr (requires(MeasurementLog & store) { store.handle(request); }) {
      job = [this, request = std::move(request)] { return measurements_->handle(request); };
    }
    start(runtime_.loop, reply_with(peer, id, on_disk(std::move(job))));
  }

  Task<protocol::Message> on_disk(std::function<protocol::Message()> job) {
    if (!job) throw Error(ErrorCode::invalid_argument, "that request is not one for the daemon");
    co_return co_await runtime_.disk.run(job);
  }

  static Task<> reply_with(Peer peer, std::uint64_t id, Task<protocol::Message> work) {
    try {
      const protocol::Message reply = co_await std::move(work);
      peer.connection->send(id, reply);
    } catch (const std::exception& error) {
      peer.connection->send(id, protocol::to_failure(error));
    }
  }

  Task<> open_device(Peer peer, std::uint64_t id, protocol::OpenDevice request) {
    try {
      DevicePool::Opened opened = co_await devices_.open(peer.caller, request);
      peer.connection->send(id, opened.device, std::move(opened.socket));
    } catch (const std::exception& error) {
      peer.connection->send(id, protocol::to_failure(error));
    }
  }

  DaemonStatus status() const {
    DaemonStatus status{.version = KJIT_VERSION,
                        .pid = ::getpid(),
                        .socket = runtime_.locations.socket(),
                        .log = runtime_.locations.log(),
                        .uptime = std::chrono::floor<std::chrono::seconds>(Clock::now() - started_),
                        .clients = clients_,
                        .device_workers = static_cast<std::uint32_t>(devices_.workers())};
    compiler_.report(status);
    return status;
  }

  Runtime runtime_;
  asio::local::stream_protocol::acceptor acceptor_;
  std::chrono::seconds idle_limit_;
  std::optional<KernelCache> cache_;
  std::optional<MeasurementLog> measurements_;
  CompileService compiler_;
  DevicePool devices_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point last_client_ = Clock::now();
  std::uint32_t clients_ = 0;
  ClientId last_client_id_ = 0;
};

}  // namespace

void serve(const protocol::Locations& locations, Fd listener, std::chrono::seconds idle_limit) {
  // Never destroyed: coroutines that are still suspended refer to all its parts. Their sockets
  // close as the process ends, which is how a client learns that the daemon has let go of its
  // files.
  static auto* const server = new Server(locations, std::move(listener), idle_limit);
  server->run();
}

}  // namespace kjit::server
