#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/sweep/journal.hpp"
#include "client/sweep/race.hpp"
#include "client/sweep/results.hpp"
#include "client/sweep/scope.hpp"
#include "client/sweep/workspace.hpp"

namespace kjit::sweep {

// What runs configurations, as opposed to compiling them.
struct Rig {
  Device& device;
  Workspace& workspace;
  Journal& journal;
  bool resume;
};

// Takes one problem from recipes to a verdict. A configuration that fails gets its status, and the
// rest go on.
class ProblemRun final : Track {
 public:
  using Notify = std::function<void(std::string_view stage, std::size_t finished)>;

  // Without a rig it only compiles.
  ProblemRun(const Planning& planning, const Problem& problem, Catalog& catalog,
             std::optional<Rig> rig, Notify notify);

  // `extend` adds configurations to the problem, given the results so far, until it returns false.
  ProblemResult run(const std::function<bool(const ProblemResult&)>& extend);

 private:
  void screen_the_new();
  void screen(std::size_t index);
  bool is_runnable(std::size_t index);
  bool resume(std::size_t index);
  bool check(std::size_t index, std::uint32_t launches);
  double reach() const;
  void note_time(const Result& result);
  double hopeless_us(const std::vector<std::size_t>& ids) const;
  void time_batch();
  bool resume_verdict();
  void race();
  void conclude();

  template <class Work>
  std::optional<Error> attempt(Work work);
  void fail(std::size_t index, const Error& error);
  void store(std::size_t index);

  std::optional<std::vector<Timing>> time(const std::vector<std::size_t>& ids,
                                          const TimeOptions& options) override;
  bool recheck(std::size_t id) override;
  bool is_sound(std::size_t id) const override { return outcome_.results[id].status == Status::ok; }

  Rig& rig() { return rig_.value(); }

  const Planning& planning_;
  const Problem& problem_;
  Catalog& catalog_;
  std::optional<Rig> rig_;
  Notify notify_;
  ProblemResult outcome_;
  std::vector<std::string> keys_;   // empty for those that never reach the device
  std::vector<std::size_t> batch_;  // checked, and waiting to be timed
  std::chrono::steady_clock::time_point batch_started_;
  std::map<std::string, double> leaders_us_;  // each kernel's best time in screening
  std::uint64_t requests_ = 0;
  std::string reference_failure_;
};

}  // namespace kjit::sweep
