#include "base/files.hpp"
#include "kjit/client.hpp"
#include "sweep/run/sweep_run.hpp"
#include "sweep/winners/stored_winners.hpp"

namespace kjit {

Op Client::op(const std::string& sweep_file, const OpOptions& options) {
  using sweep::StoredWinners;
  const auto stored = std::make_shared<StoredWinners>(
      sweep::Sweep::file(resolve_path(current_directory(), sweep_file)).loaded(),
      StoredWinners::Filter{options.kernel},
      [](const StoredWinners::Work& work) { work(nullptr); });
  const Backend backend = options.backend == Backend::automatic
                              ? stored->client().devices().devices.at(0).backend
                              : options.backend;
  const auto run = [](const sweep::LoadedSweep& one_shape, std::uint32_t device) {
    return run_sweep(one_shape, {.device = device});
  };
  return Op(std::make_shared<op::Dispatcher>(op::WinnerSource{
      sweep_file, backend, [stored](const DeviceInfo& device) { return stored->find(device); },
      stored->tuner(options.tuning, run)}));
}

}  // namespace kjit
