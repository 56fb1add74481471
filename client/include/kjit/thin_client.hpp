#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kjit/daemon_types.hpp"
#include "kjit/device.hpp"
#include "kjit/kernel.hpp"

namespace kjit {
namespace client {
class DaemonLink;
}

// Maintenance of the binary cache. Measurements are stored separately, and are not affected.
class Cache {
 public:
  CacheStats stats();
  std::vector<CacheEntry> list(std::uint64_t limit = 100);
  // Empty if the cache does not hold it.
  std::string binary(const std::string& fingerprint);
  CacheChange verify();
  CacheChange prune(std::optional<std::uint64_t> max_bytes = {},
                    std::optional<std::chrono::seconds> max_idle = {});
  CacheChange clear();
  CacheChange set_limit(std::uint64_t max_bytes);
  CacheChange export_to(const std::string& path);
  CacheChange import_from(const std::string& path);

 private:
  friend class ThinClient;
  explicit Cache(std::shared_ptr<client::DaemonLink> link) : link_(std::move(link)) {}

  std::shared_ptr<client::DaemonLink> link_;
};

// Which stored measurements and runs to remove. Those that either bound selects are removed.
struct PruneOptions {
  std::optional<std::uint64_t> max_bytes{};  // the oldest go, until the rest fit
  std::optional<std::chrono::seconds> max_age{};
  std::string job{};     // if set, other jobs' rows are neither counted nor removed
  bool winners = false;  // remove even the winners that `best` and `op` read
};

// A connection to kjitd. kjit::Client adds the winners of sweeps to it. A client and the objects
// that it creates may be used by only one thread at a time, and may be destroyed in any order. The
// working folder and the environment are read when the client is constructed.
class ThinClient {
 public:
  // Starts kjitd if necessary, and restarts it if it exits.
  ThinClient();

  // Returns nullopt if no daemon is running.
  static std::optional<ThinClient> connect_if_running();

  DeviceList devices();
  Device open_device(Backend backend = Backend::automatic, std::uint32_t index = 0);
  // Opens a device through a worker of your own, such as one under a profiler. Start `kjitd
  // --serve-device` with one end of a stream socket pair as its standard input, and pass the other
  // end. The Device closes it.
  Device attach_device(int socket, Backend backend, std::uint32_t index = 0);
  // The same, with a function that starts a worker. It is called again after each fault.
  Device attach_device(std::function<int()> start_worker, Backend backend, std::uint32_t index = 0);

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

  Cache cache() { return Cache(link_); }
  DaemonStatus status();

  // Returns once the daemon and its workers have exited.
  void stop_daemon();

 private:
  explicit ThinClient(std::shared_ptr<client::DaemonLink> link) : link_(std::move(link)) {}

  std::shared_ptr<client::DaemonLink> link_;
};

}  // namespace kjit
