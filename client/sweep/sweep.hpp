#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "client/search/survey.hpp"
#include "client/sweep/results.hpp"
#include "client/sweep/spec.hpp"
#include "kjit/client.hpp"

namespace kjit::sweep {

struct SweepOptions {
  Backend backend = Backend::automatic;
  std::string arch{};  // the device's, if empty
  std::uint32_t device = 0;
  bool compile_only = false;
  bool resume = false;
  bool time_oracles = false;  // gives each kernel's best its `oracle_us`
  Division division{};        // where it does only a share, which stores no run and no winner
};

// Told of a sweep's course.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void note(const std::string& /*line*/) {}
  virtual void progress(std::string_view /*stage*/, std::size_t /*finished*/,
                        std::size_t /*total*/) {}
};

// With a note, where it falls back to the host.
Device open_for(Client& client, const SweepOptions& options, Observer& observer);

// What to compile for, without opening a device: what is stated, and the rest from the device that
// would be used.
Target choose_target(Client& client, Backend backend, const std::string& arch);

std::vector<ProblemSurvey> dry_run(Client& client, const SweepSpec& spec,
                                   const SweepOptions& options);

// One whose code is not what it was in the shard. It takes that shard's compiler to tell, but no
// device.
std::optional<std::string> kernel_changed_since(Client& client, const SweepSpec& spec,
                                                const SweepResult& shard);

SweepResult run_sweep(Client& client, const SweepSpec& spec, const SweepOptions& options,
                      Observer& observer);

// On a device that is open already.
SweepResult run_sweep(Client& client, Device& device, const SweepSpec& spec,
                      const SweepOptions& options, Observer& observer);

}  // namespace kjit::sweep
