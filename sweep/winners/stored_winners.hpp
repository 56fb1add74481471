#pragma once

#include <string>
#include <vector>

#include "kjit/sweep.hpp"
#include "runtime/vendor_api.hpp"
#include "sweep/compile/loaded_sweep.hpp"
#include "sweep/winners/catalog_builder.hpp"

namespace kjit::sweep {

// The winners that sweeps of one file have stored on this machine. One thread may use it at a time.
class StoredWinners {
 public:
  struct Filter {
    std::string kernel{};  // if empty, each shape's fastest
    bool only_checked = false;
  };

  // Throws if the sweep cannot run, or has no such kernel.
  static void require_usable(const LoadedSweep& sweep, const Filter& filter);

  StoredWinners(LoadedSweep sweep, Filter filter);

  Client& client() { return client_; }

  // Those whose code is unchanged, compiled.
  op::Catalog find(const DeviceInfo& device, const Cancellation* cancellation = nullptr);

  // As dispatch::Tuner's.
  runtime::Owned take_turn(const Cancellation* cancellation = nullptr) const;

  // The bytes of a bundle. `force` is as in BundleOptions.
  std::string bundle(const DeviceInfo& device, bool force, const Cancellation* cancellation);

 private:
  DeviceInfo as_stored(const DeviceInfo& device);
  BuiltCatalog build(const DeviceInfo& device, const Cancellation* cancellation);
  void distrust_failed(std::vector<RecordedWinner>& winners, const DeviceInfo& device);

  LoadedSweep sweep_;
  Filter filter_;
  Client client_;
};

// Throws, with the first configuration's failure, unless a sweep of one shape found a winner.
void require_winner(const SweepResult& result);

}  // namespace kjit::sweep
