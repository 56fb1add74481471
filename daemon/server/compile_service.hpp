#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "daemon/server/compile_pool.hpp"
#include "daemon/server/compile_queue.hpp"
#include "daemon/server/kernel_cache.hpp"
#include "daemon/server/recent_hits.hpp"
#include "daemon/server/remote_cache.hpp"

namespace kjit::server {

// One connection, as its handshake described it.
struct Caller {
  ClientId id = 0;
  std::string working_dir{};
  Environment environment{};
  bool gone = false;
};

// Answers compile requests from the cache, or through the workers.
class CompileService {
 public:
  // Called once for each variant, with its index.
  using Deliver = std::function<void(std::size_t, protocol::Compiled)>;

  CompileService(Runtime& runtime, KernelCache& cache);

  // It ends once each variant is either answered or queued.
  Task<> submit(std::shared_ptr<const Caller> caller, protocol::Compile request, Deliver deliver);

  // Drops the work that only this client wanted.
  void forget(ClientId client);

  void retire_workers_idle_since(Clock::time_point cutoff);
  KernelCache::Uses take_uses() { return recent_.take_uses(); }
  void report(DaemonStatus& status) const;

 private:
  struct Waiter;
  struct Flight;
  struct LatestLookup {
    cache::Fingerprint program;
    Pace pace;
  };
  using Lookups = std::vector<KernelCache::Lookup>;
  using Pool = std::shared_ptr<CompilePool>;
  using Flights = std::vector<std::shared_ptr<Flight>>;

  RemoteCache* remote_of(const Caller& caller);
  Pool pool_for(const Environment& environment, Backend backend);
  Task<> look_further(RemoteCache& remote, const Order& order,
                      const std::vector<KeyedEntry>& variants, bool with_binary, Lookups& lookups);
  Task<std::optional<Lookups>> look_up(const Caller& caller, const Order& order,
                                       const std::vector<KeyedEntry>& variants, bool with_binary);
  void join_flight(const Pool& pool, const std::shared_ptr<const Order>& order,
                   const KeyedEntry& variant, Waiter waiter);
  void dispatch();
  Task<> fly(CompileQueue::Batch batch);
  Task<> conclude(const Flights& flights, protocol::Message reply);
  Task<> share(const Flights& flights, const std::vector<cache::Entry>& entries,
               const protocol::Built& built);
  void retry_in_batches_of(const Flights& flights, std::size_t max_batch);
  void land(const Flight& flight, const KernelInfo& info, const std::string& binary, bool cached);
  void start_over(const Flight& flight);
  void ask_again(const Flight& flight, const Waiter& waiter);

  Runtime& runtime_;
  KernelCache& cache_;
  CompileQueue queue_;
  std::map<std::pair<Environment, Backend>, Pool> pools_;
  std::map<cache::Fingerprint, std::shared_ptr<Flight>> flights_;
  std::set<cache::Fingerprint> inseparable_;  // programs whose variants must be compiled apart
  std::set<ClientId> patrons_;                // the clients that have joined a flight
  RecentHits recent_;
  LatestLookup latest_;
  std::map<std::string, RemoteCache, std::less<>> remotes_;  // by URL
  DaemonStatus counts_;
};

}  // namespace kjit::server
