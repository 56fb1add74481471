#include "tools/cluster/devices.hpp"

#include <fmt/core.h>

#include <future>
#include <mutex>

#include "base/text.hpp"
#include "sweep/compile/loaded_sweep.hpp"
#include "sweep/run/device_choice.hpp"
#include "tools/cluster/confirm.hpp"
#include "tools/cluster/merge.hpp"

namespace kjit::cluster {
namespace {

// Shows the shards' progress as one sweep's.
class TotalProgress {
 public:
  TotalProgress(sweep::Observer& whole, std::size_t shards) : whole_(whole), counts_(shards) {}

  class ShardObserver final : public sweep::Observer {
   public:
    ShardObserver(TotalProgress& sum, std::size_t shard) : sum_(sum), shard_(shard) {}
    void progress(sweep::Stage stage, std::size_t finished, std::size_t total) override {
      sum_.update(shard_, stage, {finished, total});
    }

   private:
    TotalProgress& sum_;
    std::size_t shard_;
  };

 private:
  struct Count {
    std::size_t finished = 0;
    std::size_t total = 0;
  };

  void update(std::size_t shard, sweep::Stage stage, Count count) {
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
      observer.note(fmt::format("Device {} is left out: it is {}, not {}.", device.index,
                                model_of(device), model_of(first)));
    }
  }
  return alike;
}

}  // namespace

sweep::SweepResult run_on_all_devices(const sweep::Sweep& job, sweep::RunOptions options,
                                      sweep::Observer& observer) {
  require_runnable(job.loaded().spec);
  Client client;
  options.observer = &observer;
  Device first = open_device(client, job.loaded().job.options, options);
  const std::vector<std::uint32_t> devices = devices_like(client, first.info(), observer);
  if (devices.size() == 1) return job.run(first, options);
  observer.note(fmt::format("Running on devices {}.", join(devices, ", ")));

  const Backend backend = first.info().backend;
  TotalProgress total(observer, devices.size());
  std::vector<std::future<sweep::SweepResult>> running(devices.size());
  for (std::size_t i = 0; i < devices.size(); ++i) {
    running[i] = std::async(std::launch::async, [&, i, options]() mutable {
      TotalProgress::ShardObserver progress(total, i);
      options.observer = &progress;
      options.shard = {i, devices.size()};
      Device device = i == 0 ? std::move(first) : Client().open_device(backend, devices[i]);
      return job.run(device, options);
    });
  }
  std::vector<NamedResults> shards(devices.size());
  for (std::size_t i = 0; i < devices.size(); ++i)
    shards[i] = {fmt::format("device {}", devices[i]), running[i].get()};

  const sweep::ShardOrigin origin = shards[0].results.origin.value();
  sweep::SweepResult merged = merge(std::move(shards));
  confirm(merged, origin, options.device, observer);
  store_run(client, merged);
  return merged;
}

}  // namespace kjit::cluster
