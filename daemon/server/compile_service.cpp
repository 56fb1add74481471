#include "daemon/server/compile_service.hpp"

#include <algorithm>

#include "base/process.hpp"
#include "base/text.hpp"

namespace kjit::server {

struct CompileService::Waiter {
  std::shared_ptr<const Caller> caller;
  std::function<void(protocol::Compiled)> deliver;
  std::vector<NamedValue> defines;
  bool with_binary;
  std::string miss_reason;
  // It came after the compile began, and so perhaps after an edit that the compile did not see.
  bool late = false;
};

// One variant that is queued or being compiled, for everyone who wants it.
struct CompileService::Flight : CompileQueue::Item {
  Flight(const cache::Fingerprint& identity, Pool workers, std::shared_ptr<const Order> ordered,
         KeyedEntry keyed)
      : id(identity),
        pool(std::move(workers)),
        order(std::move(ordered)),
        variant(std::move(keyed)) {}

  cache::Fingerprint id;
  Pool pool;
  std::shared_ptr<const Order> order;
  KeyedEntry variant;
  std::vector<NamedValue> defines;
  std::vector<Waiter> waiters;
};

namespace {

constexpr std::size_t max_inseparable_programs = 4096;

// Some tens of microseconds of work, for which another client's hit may have to wait.
constexpr std::size_t keys_a_turn = 16;

// Each environment has pools of its own. Only the latest keep their idle workers, and more keep
// what they know of their compiler.
constexpr std::size_t max_staffed_pools = 6;
constexpr std::size_t max_pools = 64;

// A compile whose clients have gone may still end soon, and be a hit for the next.
constexpr std::chrono::seconds unwanted_grace{2};

protocol::Compiled as_result(const protocol::Failure& failure) {
  return {{.error = failure.code, .log = failure.message}};
}

// A cache key leaves out where the files are, but two compiles are the same only if that is too.
cache::Fingerprint in_place(const cache::Fingerprint& key, const Order& order) {
  const CompileOptions& options = order.program.options;
  return cache::Hasher()
      .add(key)
      .add_all(order.roots)
      .add(order.toolchain->stamp)
      .add(static_cast<std::uint64_t>(options.use_cache))
      .add(options.timeout.count())
      .finish();
}

}  // namespace

CompileService::CompileService(Runtime& runtime, KernelCache& cache)
    : runtime_(runtime), cache_(cache), queue_(usable_cores()), recent_(runtime.loop, cache) {}

CompileService::Pool CompileService::pool_for(const Environment& environment, Backend backend) {
  Pool& pool = pools_[{environment, backend}];
  if (!pool) pool = std::make_shared<CompilePool>(runtime_, environment, backend);
  return pool;
}

RemoteCache* CompileService::remote_of(const Caller& caller) {
  for (const std::string& variable : caller.environment) {
    if (!variable.starts_with(remote_cache_variable) || variable == remote_cache_variable) continue;
    const std::string url = variable.substr(remote_cache_variable.size());
    return &remotes_.try_emplace(url, runtime_.loop, url).first->second;
  }
  return nullptr;
}

// What the remote cache has goes through the local one, and so under the same rules. The second
// look there also finds whatever was compiled here meanwhile.
Task<> CompileService::look_further(RemoteCache& remote, const Order& order,
                                    const std::vector<KeyedEntry>& variants, bool with_binary,
                                    Lookups& lookups) {
  std::vector<KeyedEntry> missed;
  std::vector<cache::Fingerprint> requests;
  for (std::size_t i = 0; i < variants.size(); ++i) {
    if (!lookups[i].hit) requests.push_back(missed.emplace_back(variants[i]).key.fingerprint());
  }
  if (missed.empty()) co_return;
  const std::vector<cache::Parcel> parcels =
      co_await remote.fetch(std::move(requests), order.roots);
  auto on_disk = [&] {
    cache_.adopt(order, missed, parcels);
    return cache_.look_up(order, missed, with_binary);
  };
  Lookups again = co_await runtime_.disk.run(on_disk);
  auto next = again.begin();
  for (KernelCache::Lookup& lookup : lookups) {
    if (!lookup.hit) lookup = std::move(*next++);
  }
}

// Nothing where the compiler has been replaced.
Task<std::optional<CompileService::Lookups>> CompileService::look_up(
    const Caller& caller, const Order& order, const std::vector<KeyedEntry>& variants,
    bool with_binary) {
  std::optional<cache::Fingerprint> single;
  if (variants.size() == 1 && !with_binary) {
    single = in_place(variants[0].key.fingerprint(), order);
    if (std::optional<KernelInfo> info = co_await recent_.find(*single, order)) {
      Lookups found(1);
      found[0].hit = {std::move(*info)};
      co_return found;
    }
  }
  auto on_disk = [&]() -> std::optional<Lookups> {
    if (!order.has_same_compiler()) return std::nullopt;
    return cache_.look_up(order, variants, with_binary);
  };
  // The variants of a program read the same files, so one's look-up foretells the next one's. An
  // explanation does more.
  std::optional<cache::Fingerprint> program;
  if (single && !order.program.options.explain)
    program = in_place(variants[0].key.program_fingerprint(), order);
  Pace pace = program == latest_.program ? latest_.pace : Pace();
  std::optional<Lookups> lookups = co_await runtime_.disk.run(on_disk, pace);
  if (program) latest_ = {*program, pace};
  if (RemoteCache* remote = remote_of(caller);
      remote != nullptr && lookups && order.program.options.use_cache)
    co_await look_further(*remote, order, variants, with_binary, *lookups);
  if (single && lookups && lookups->at(0).hit) recent_.remember(*single, lookups->at(0));
  co_return lookups;
}

Task<> CompileService::submit(std::shared_ptr<const Caller> caller, protocol::Compile request,
                              Deliver deliver) {
  Pool pool;
  std::shared_ptr<const Order> order;
  std::vector<KeyedEntry> variants;
  std::optional<Lookups> lookups;
  try {
    compile::normalize(request.program, caller->working_dir);
    for (Variant& variant : request.variants) {
      variant.defines = compile::merge_defines(request.program.options.defines, variant.defines);
    }
    pool = pool_for(caller->environment, request.program.target.backend);
    while (!lookups) {
      if (order) pool->forget(order->toolchain);
      CompilePool::Toolchain toolchain = co_await pool->toolchain();
      order = std::make_shared<const Order>(request.program, std::move(toolchain));
      variants.clear();
      for (const auto& [entry, defines] : request.variants) {
        variants.push_back({entry, order->key.for_variant(entry, defines)});
        if (variants.size() % keys_a_turn == 0) co_await give_way(runtime_.loop);
      }
      lookups = co_await look_up(*caller, *order, variants, request.with_binary);
    }
  } catch (const std::exception& error) {
    for (std::size_t i = 0; i < request.variants.size(); ++i)
      deliver(i, as_result(protocol::to_failure(error)));
    co_return;
  }

  // A flight ends only after its result is stored, and the disk thread keeps order. So whatever
  // missed there is either still in flight here, or was never started.
  for (std::size_t i = 0; i < variants.size() && !caller->gone; ++i) {
    const KernelCache::Lookup& lookup = (*lookups)[i];
    if (lookup.hit) continue;
    join_flight(pool, order, variants[i],
                {caller, std::bind_front(deliver, i), std::move(request.variants[i].defines),
                 request.with_binary, request.program.options.explain ? lookup.miss_reason : ""});
  }
  dispatch();
  for (std::size_t i = 0; i < variants.size() && !caller->gone; ++i) {
    std::optional<protocol::Compiled>& hit = (*lookups)[i].hit;
    if (!hit) continue;
    if (i > 0) co_await give_way(runtime_.loop);
    ++counts_.cache_hits;
    deliver(i, std::move(*hit));
  }
}

void CompileService::join_flight(const Pool& pool, const std::shared_ptr<const Order>& order,
                                 const KeyedEntry& variant, Waiter waiter) {
  const cache::Fingerprint id = in_place(variant.key.fingerprint(), *order);
  std::shared_ptr<Flight>& flight = flights_[id];
  if (!flight) {
    flight = std::make_shared<Flight>(id, pool, order, variant);
    flight->defines = waiter.defines;
    flight->program = in_place(variant.key.program_fingerprint(), *order);
    const bool batches = order->toolchain->batches && !inseparable_.contains(flight->program);
    flight->max_batch = batches ? CompileQueue::largest_batch : 1;
  }
  patrons_.insert(waiter.caller->id);
  waiter.late = flight->taken;
  if (!flight->taken) queue_.push_back(waiter.caller->id, flight);
  flight->waiters.push_back(std::move(waiter));
}

void CompileService::dispatch() {
  while (std::optional<CompileQueue::Batch> batch = queue_.take())
    start(runtime_.loop, fly(std::move(*batch)));
}

Task<> CompileService::fly(CompileQueue::Batch batch) {
  Flights flights;
  for (const auto& item : batch.items) flights.push_back(std::static_pointer_cast<Flight>(item));
  const Flight& first = *flights[0];
  protocol::Build build{first.order->program};
  build.program.options.defines = first.defines;
  for (const auto& flight : flights) build.entries.push_back(flight->variant.entry);
  const protocol::Message request = std::move(build);

  auto last_wanted = Clock::now();
  bool abandoned = false;
  const auto is_wanted = [&] {
    const auto now = Clock::now();
    if (std::ranges::any_of(flights, [](const auto& flight) { return !flight->waiters.empty(); }))
      last_wanted = now;
    abandoned = now - last_wanted > unwanted_grace;
    return !abandoned;
  };
  const Terms terms{ErrorCode::compiler_crash, first.order->program.options.timeout,
                    first.order->toolchain->max_memory_bytes, is_wanted};

  std::optional<protocol::Message> reply;
  try {
    reply = co_await first.pool->build(first.order->toolchain, request, terms);
  } catch (const std::exception& error) {
    reply = protocol::to_failure(error);
  }
  if (abandoned) reply.reset();
  // The slot is given on while the result is stored, except that a retry should be first in line.
  queue_.finish(batch);
  const auto* built = reply ? std::get_if<protocol::Built>(&*reply) : nullptr;
  if (built != nullptr && !built->kernels.empty()) dispatch();
  if (reply) {
    co_await conclude(flights, std::move(*reply));
  } else {
    for (const auto& flight : flights) start_over(*flight);
  }
  dispatch();
}

// A failure is reported only of a variant that was compiled alone.
Task<> CompileService::conclude(const Flights& flights, protocol::Message reply) {
  ++counts_.programs;
  if (auto* failure = std::get_if<protocol::Failure>(&reply)) {
    if (const Target& target = flights[0]->order->program.target;
        target.backend == Backend::hip && failure->message.starts_with("the compiler ") &&
        !contains(failure->message, "was stopped")) {
      failure->message += fmt::format(
          "\nhipRTC also dies of an architecture or a builtin that it does not know; this was for "
          "{}",
          target.arch);
    }
    if (flights.size() > 1) co_return retry_in_batches_of(flights, 1);
    co_return land(*flights[0], as_result(*failure).info, "", false);
  }
  auto& built = std::get<protocol::Built>(reply);
  counts_.precompiled_header_uses += static_cast<std::uint64_t>(built.used_precompiled_header);
  if (built.inseparable) {
    if (inseparable_.size() >= max_inseparable_programs) inseparable_.clear();
    inseparable_.insert(flights[0]->program);
  }
  if (built.kernels.empty())
    co_return retry_in_batches_of(flights, built.inseparable ? 1 : (flights.size() + 1) / 2);

  const Order& order = *flights[0]->order;
  std::vector<KeyedEntry> variants;
  for (const auto& flight : flights) variants.push_back(flight->variant);
  auto keep = [&]() -> std::optional<KernelCache::Kept> {
    if (!order.has_same_compiler()) return std::nullopt;
    return cache_.keep(order, variants, built);
  };
  const std::optional<KernelCache::Kept> kept = co_await runtime_.disk.run(keep);
  if (kept && !kept->shareable.empty()) co_await share(flights, kept->shareable, built);
  for (std::size_t i = 0; i < flights.size(); ++i) {
    if (i > 0) co_await give_way(runtime_.loop);
    if (!kept) {
      start_over(*flights[i]);
      continue;
    }
    ++counts_.compiled;
    land(*flights[i], built.kernels[i], built.binary, kept->stored);
  }
}

Task<> CompileService::share(const Flights& flights, const std::vector<cache::Entry>& entries,
                             const protocol::Built& built) {
  std::set<RemoteCache*> remotes;
  for (const auto& flight : flights) {
    for (const Waiter& waiter : flight->waiters) remotes.insert(remote_of(*waiter.caller));
  }
  remotes.erase(nullptr);
  for (RemoteCache* remote : remotes) {
    cache::Parcel parcel{entries, built.manifest, built.binary};
    co_await remote->put(std::move(parcel));
  }
}

void CompileService::retry_in_batches_of(const Flights& flights, std::size_t max_batch) {
  for (auto flight = flights.rbegin(); flight != flights.rend(); ++flight) {
    (*flight)->max_batch = max_batch;
    (*flight)->taken = (*flight)->waiters.empty();
    if ((*flight)->taken) flights_.erase((*flight)->id);
    for (Waiter& waiter : (*flight)->waiters) {
      waiter.late = false;
      queue_.push_front(waiter.caller->id, *flight);
    }
  }
}

void CompileService::land(const Flight& flight, const KernelInfo& info, const std::string& binary,
                          bool cached) {
  flights_.erase(flight.id);
  for (const Waiter& waiter : flight.waiters) {
    if (waiter.late && !info.fingerprint.empty()) {
      ask_again(flight, waiter);  // a look-up holds the result against the files as they are now
      continue;
    }
    protocol::Compiled result{info, waiter.with_binary || !cached ? binary : ""};
    result.info.cache_hit = &waiter != &flight.waiters.front() && !info.fingerprint.empty();
    if (!result.info.cache_hit) result.info.miss_reason = waiter.miss_reason;
    if (const RemoteCache* remote = remote_of(*waiter.caller);
        remote != nullptr && info.warning.empty())
      result.info.warning = remote->trouble();
    waiter.deliver(std::move(result));
  }
}

// The compiler was replaced, so the keys are out of date; or it was stopped just as a client came.
void CompileService::start_over(const Flight& flight) {
  flights_.erase(flight.id);
  for (const Waiter& waiter : flight.waiters) ask_again(flight, waiter);
}

void CompileService::ask_again(const Flight& flight, const Waiter& waiter) {
  start(
      runtime_.loop,
      submit(waiter.caller,
             {flight.order->program, {{flight.variant.entry, flight.defines}}, waiter.with_binary},
             [deliver = waiter.deliver](std::size_t /*index*/, protocol::Compiled result) {
               deliver(std::move(result));
             }));
}

void CompileService::forget(ClientId client) {
  if (patrons_.erase(client) == 0) return;
  queue_.drop(client);
  std::erase_if(flights_, [&](const auto& entry) {
    Flight& flight = *entry.second;
    std::erase_if(flight.waiters,
                  [&](const Waiter& waiter) { return waiter.caller->id == client; });
    return flight.waiters.empty() && !flight.taken;
  });
}

void CompileService::retire_workers_idle_since(Clock::time_point cutoff) {
  std::vector<decltype(pools_)::iterator> latest_first;
  for (auto pool = pools_.begin(); pool != pools_.end(); ++pool) latest_first.push_back(pool);
  std::ranges::sort(latest_first, std::greater(),
                    [](auto pool) { return pool->second->last_used(); });
  for (std::size_t i = 0; i < latest_first.size(); ++i) {
    const Pool& pool = latest_first[i]->second;
    pool->retire_idle_since(i < max_staffed_pools ? cutoff : Clock::now());
    if (i >= max_pools && pool.use_count() == 1) pools_.erase(latest_first[i]);
  }
}

void CompileService::report(DaemonStatus& status) const {
  status.compile_slots = static_cast<std::uint32_t>(queue_.slots());
  status.queued_compiles = static_cast<std::uint32_t>(queue_.waiting());
  for (const auto& [key, pool] : pools_)
    status.compile_workers += static_cast<std::uint32_t>(pool->workers());
  status.compiled = counts_.compiled;
  status.programs = counts_.programs;
  status.precompiled_header_uses = counts_.precompiled_header_uses;
  status.cache_hits = counts_.cache_hits;
}

}  // namespace kjit::server
