#pragma once

#include <string>
#include <vector>

#include "kjit/sweep.hpp"
#include "tools/smoke/estimate.hpp"
#include "tools/smoke/timer_check.hpp"

// A first look at a machine: its timer, the sweeps of kernel_sources/operators, and the rates of
// its copies.
namespace kjit::smoke {

struct Unusable {
  std::string backend;
  std::string reason;  // what was looked for
  std::string remedy;
};

struct Copies {
  std::uint64_t bytes;
  CopyRates rates;
};

struct Findings {
  DeviceInfo device{};
  std::string compiler{};
  std::string fingerprint{};  // equal for machines that should run kernels alike
  std::vector<Unusable> unusable{};
  TimerCheck timer{};
  std::vector<sweep::Result> operators{};
  std::vector<sweep::Result> streaming{};  // some of them again, at sizes larger than a GPU's cache
  std::vector<Copies> copies{};            // the last is larger than the cache
  Model model{};
  std::vector<Component> estimate{};
  std::vector<std::string> warnings{};
  double seconds = 0;

  std::size_t failures() const;
  double step_ms() const;
  double share_of_copy(const sweep::Result& result) const;
};

bool passed(const sweep::Result& result);

// `folder` holds the operators. Throws, suggesting a remedy, if the requested back end is unusable.
Findings run_smoke(Client& client, const std::string& folder, const Model& model, Backend backend,
                   std::uint32_t index, sweep::Observer& observer);

}  // namespace kjit::smoke
