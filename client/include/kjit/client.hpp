#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kjit/daemon_types.hpp"
#include "kjit/device.hpp"
#include "kjit/kernel.hpp"
#include "kjit/op.hpp"
#include "kjit/tuned.hpp"

namespace kjit {
namespace detail {
class DaemonLink;
}

// Maintenance of the binary cache. Measurements are stored separately, and are not affected.
class Cache {
 public:
  CacheStats stats();
  std::vector<CacheEntry> list(std::uint64_t limit = 100);
  CacheChange verify();
  CacheChange prune(std::optional<std::uint64_t> max_bytes = {},
                    std::optional<std::chrono::seconds> max_idle = {});
  CacheChange clear();
  CacheChange set_limit(std::uint64_t max_bytes);
  CacheChange export_to(const std::string& path);
  CacheChange import_from(const std::string& path);

 private:
  friend class Client;
  explicit Cache(std::shared_ptr<detail::DaemonLink> link) : link_(std::move(link)) {}

  std::shared_ptr<detail::DaemonLink> link_;
};

// Which stored measurements and runs to remove. Those that either bound selects are removed.
struct PruneOptions {
  std::optional<std::uint64_t> max_bytes{};  // the oldest go, until the rest fit
  std::optional<std::chrono::seconds> max_age{};
  std::string job{};     // if set, other jobs' rows are neither counted nor removed
  bool winners = false;  // remove even the winners that `best` and `op` read
};

// A connection to kjitd. A Client and the objects that it creates may be used by only one thread at
// a time, and may be destroyed in any order. The working folder and the environment are read when
// the Client is constructed.
class Client {
 public:
  // Starts kjitd if necessary, and restarts it if it exits.
  Client();

  // Returns nullopt if no daemon is running.
  static std::optional<Client> connect_if_running();

  DeviceList devices();
  Device open_device(Backend backend = Backend::automatic, std::uint32_t index = 0);
  // Opens a device through a worker of your own, such as one under a profiler. Start `kjitd
  // --serve-device` with one end of a stream socket pair as its standard input, and pass the other
  // end. The Device closes it.
  Device attach_device(int socket, Backend backend, std::uint32_t index = 0);

  // These return at once, so that variants compile in parallel.
  Kernel compile(const Source& source, const std::string& entry, const Target& target,
                 const CompileOptions& options = {});
  Kernel compile(const Source& source, const std::string& name, const TemplateArgs& arguments,
                 const Target& target, const CompileOptions& options = {});
  std::vector<Kernel> compile_all(const Source& source, const std::vector<Variant>& variants,
                                  const Target& target, const CompileOptions& options = {});

  void record(const std::vector<Measurement>& measurements);
  std::vector<Measurement> measurements(const MeasurementQuery& query = {});
  CacheChange prune_measurements(const PruneOptions& options);

  // The fastest winner that sweeps have stored for this model of device, or nullopt if there is
  // none. Throws if the code has changed since, so the binary is always the one that was checked.
  // It also throws if several projects have such a sweep, and the query names none of them.
  std::optional<Tuned> best(const DeviceInfo& device, const TunedQuery& query);

  // The stored winners of a sweep file, to launch in this process. The Op has its own connection.
  static Op op(const std::string& sweep_file, const OpOptions& options = {});

  Cache cache() { return Cache(link_); }
  DaemonStatus status();

  // Returns once the daemon and its workers have exited.
  void stop_daemon();

 private:
  explicit Client(std::shared_ptr<detail::DaemonLink> link) : link_(std::move(link)) {}

  std::shared_ptr<detail::DaemonLink> link_;
};

}  // namespace kjit
