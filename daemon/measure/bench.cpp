#include "daemon/measure/bench.hpp"

#include <algorithm>

namespace kjit::measure {

device::Work Bench::flusher() {
  if (!flushing_) {
    flushing_.emplace(device_, cache_turnovers * device_.info().cache_bytes);
    device_.set(flushing_->region(), 1);  // untouched host pages would all be one page of zeros
  }
  return [this, region = flushing_->region()] { builtins_.read(region); };
}

double Bench::read_gb_per_s() {
  const DeviceInfo& info = device_.info();
  const std::uint64_t caches = info.backend == Backend::host ? 8 : 32;
  const device::Memory memory(device_,
                              std::min(caches * info.cache_bytes, device_.free_bytes() / 2));
  device_.set(memory.region(), 1);
  const device::Replay replay = device_.record([] {}, [&] { builtins_.read(memory.region()); });
  device::Microseconds best = replay();
  for (int i = 0; i < 7; ++i) best = std::min(best, replay());
  return static_cast<double>(memory.region().bytes) / best.count() / 1e3;
}

}  // namespace kjit::measure
