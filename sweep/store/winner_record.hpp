#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kjit/client.hpp"
#include "protocol/launch_plan.hpp"
#include "sweep/store/record_subject.hpp"

namespace kjit::detail {

// The best configuration of one kernel on one problem, as a sweep stores it for Client::best.
// Only the code and geometry of the plans are stored, and not their arguments, buffers or symbols.
struct WinnerRecord {
  static constexpr const char* status = "kjit:best";

  RecordSubject subject{};
  double time_us = 0;
  std::string result_key{};  // of the configuration's own measurement
  std::string arch{};
  std::string cache{};
  bool overall = false;  // it beat the other kernels too
  bool checked = false;
  std::vector<NamedValue> params{};
  LaunchPlan setup{};
  LaunchPlan launch{};
  std::string project{};        // the sweep file's folder; empty in records of release 0.1.0
  std::string launch_digest{};  // as Result::launch_digest; likewise

  static WinnerRecord from_row(const Measurement& row);

  // Whether the row is a result of this winner's parameters and binary, from any sweep.
  bool is_subject_of(const Measurement& result) const;
};

Measurement to_row(const WinnerRecord& winner);

using IsWanted = std::function<bool(const std::string& problem)>;

// The stored winners of the wanted problems that are still sound, fastest first.
std::vector<WinnerRecord> sound_winners(Client& client, const DeviceInfo& device,
                                        const TunedQuery& query, const IsWanted& is_wanted);

}  // namespace kjit::detail
