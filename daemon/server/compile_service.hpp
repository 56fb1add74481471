#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "daemon/server/compile_pool.hpp"
#include "daemon/server/compile_queue.hpp"
#include "daemon/server/kernel_cache.hpp"
#include "daemon/server/quick_lookups.hpp"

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

  void submit(std::shared_ptr<const Caller> caller, protocol::Compile request, Deliver deliver);

  // Drops the work that only this client wanted.
  void forget(ClientId client);

  void retire_workers_idle_since(std::chrono::steady_clock::time_point cutoff);
  void report(DaemonStatus& status) const;

 private:
  struct Waiter;
  struct Flight;
  using Flights = std::vector<std::shared_ptr<Flight>>;

  CompilePool& pool_for(const Environment& environment, Backend backend);
  Task<> resolve(std::shared_ptr<const Caller> caller, protocol::Compile request, Deliver deliver);
  void join_flight(CompilePool& pool, const std::shared_ptr<const Order>& order,
                   const KeyedEntry& variant, Waiter waiter);
  void dispatch();
  Task<> fly(CompileQueue::Batch batch);
  Task<> conclude(const Flights& flights, protocol::Message reply);
  void retry_in_batches_of(const Flights& flights, std::size_t max_batch);
  void land(const Flight& flight, const KernelInfo& info, const std::string& binary, bool cached);
  void start_over(const Flight& flight);
  void ask_again(const Flight& flight, const Waiter& waiter);

  Runtime& runtime_;
  KernelCache& cache_;
  CompileQueue queue_;
  std::map<std::pair<Environment, Backend>, CompilePool> pools_;
  std::map<cache::Fingerprint, std::shared_ptr<Flight>> flights_;
  std::set<cache::Fingerprint> inseparable_;  // programs whose variants must be compiled apart
  QuickLookups quick_;
  DaemonStatus counts_;
};

}  // namespace kjit::server
