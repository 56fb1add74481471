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
#include "kjit/tuned.hpp"

namespace kjit {
namespace detail {
class DaemonLink;
}

// Upkeep of the binary cache. Measurements are stored apart, and none of this touches them.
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

// A connection to kjitd. It and all that it makes belong to one thread at a time; any of them may
// outlive the others. The working folder and the environment are read when it is made.
class Client {
 public:
  // Starts kjitd if need be, and again if it goes away.
  Client();

  // Nothing where no daemon is running.
  static std::optional<Client> connect_if_running();

  DeviceList devices();
  Device open_device(Backend backend = Backend::automatic, std::uint32_t index = 0);

  // These return at once, so that variants compile side by side.
  Kernel compile(const Source& source, const std::string& entry, const Target& target,
                 const CompileOptions& options = {});
  Kernel compile(const Source& source, const std::string& name, const TemplateArgs& arguments,
                 const Target& target, const CompileOptions& options = {});
  std::vector<Kernel> compile_all(const Source& source, const std::vector<Variant>& variants,
                                  const Target& target, const CompileOptions& options = {});

  void record(const std::vector<Measurement>& measurements);
  std::vector<Measurement> measurements(const MeasurementQuery& query = {});

  // The fastest winner that sweeps have stored for this model of device; nothing if there is none.
  // Throws where the code has changed since, so the binary is always the one that was checked.
  std::optional<Tuned> best(const DeviceInfo& device, const TunedQuery& query);

  Cache cache() { return Cache(link_); }
  DaemonStatus status();

  // Returns once the daemon and its workers have gone.
  void stop_daemon();

 private:
  explicit Client(std::shared_ptr<detail::DaemonLink> link) : link_(std::move(link)) {}

  std::shared_ptr<detail::DaemonLink> link_;
};

}  // namespace kjit
