#include "client/cluster/devices.hpp"

#include <future>
#include <mutex>

#include "base/text.hpp"
#include "client/sweep/history.hpp"

namespace kjit::cluster {
namespace {

// Shows the shards' progress as one sweep's.
class Tally {
 public:
  Tally(sweep::Observer& whole, std::size_t shards) : whole_(whole), counts_(shards) {}

  class Part final : public sweep::Observer {
   public:
    Part(Tally& tally, std::size_t shard) : tally_(tally), shard_(shard) {}
    void progress(std::string_view stage, std::size_t finished, std::size_t total) override {
      tally_.update(shard_, stage, {finished, total});
    }

   private:
    Tally& tally_;
    std::size_t shard_;
  };

 private:
  struct Count {
    std::size_t finished = 0;
    std::size_t total = 0;
  };

  void update(std::size_t shard, std::string_view stage, Count count) {
    const std::lock_guard lock(mutex_);
    counts_[shard] = count;
    Count sum;
    for (const Count& each : counts_) sum = {sum.finished + each.finished, sum.total + each.total};
    whole_.progress(stage, sum.finished, sum.total);
  }

  sweep::Observer& whole_;
  std::mutex mutex_;
  std::vector<Count> counts_;
};

std::vector<std::uint32_t> devices_like(Client& client, const DeviceInfo& first,
                                        sweep::Observer& observer) {
  std::vector<std::uint32_t> alike{first.index};
  for (const DeviceInfo& device : client.devices().devices) {
    if (device.backend != first.backend || device.index == first.index) continue;
    if (model_of(device) == model_of(first)) {
      alike.push_back(device.index);
    } else {
      observer.note(concat("Device ", device.index, " is left out: it is ", model_of(device),
                           ", not ", model_of(first), "."));
    }
  }
  return alike;
}

}  // namespace

sweep::SweepResult run_on_all_devices(Client& client, const sweep::Job& job,
                                      const sweep::SweepSpec& spec,
                                      const sweep::SweepOptions& options,
                                      sweep::Observer& observer) {
  const DeviceInfo first = open_for(client, options, observer).info();
  const std::vector<std::uint32_t> devices = devices_like(client, first, observer);
  sweep::SweepOptions chosen = options;
  chosen.backend = first.backend;
  if (devices.size() == 1) return run_sweep(client, spec, chosen, observer);
  observer.note(concat("Running on devices ", join(devices, ", "), "."));

  Tally tally(observer, devices.size());
  std::vector<std::future<sweep::SweepResult>> running(devices.size());
  for (std::size_t i = 0; i < devices.size(); ++i) {
    chosen.device = devices[i];
    running[i] = std::async(std::launch::async, [&, i, chosen] {
      Client own;
      Tally::Part progress(tally, i);
      return run_shard(own, job, spec, {i, devices.size()}, chosen, progress);
    });
  }
  std::vector<NamedResults> shards(devices.size());
  for (std::size_t i = 0; i < devices.size(); ++i)
    shards[i] = {concat("device ", devices[i]), running[i].get()};

  const sweep::ShardOrigin origin = shards[0].results.origin.value();
  sweep::SweepResult merged = merge(std::move(shards));
  confirm(merged, origin, first.index, observer);
  store_run(client, merged);
  return merged;
}

}  // namespace kjit::cluster
