#pragma once

#include <string>
#include <vector>

#include "kjit/sweep/results.hpp"
#include "tools/report/terminal.hpp"

// The differences that `kjit compare` finds. Each kernel's winner in the new run is compared with
// its winner in the old run.
namespace kjit::report {

struct Change {
  enum class Kind : std::uint8_t { same, faster, slower, broken, added, removed };

  std::string problem{};
  std::string kernel{};
  Kind kind = Kind::same;
  double old_us = 0;
  double new_us = 0;
  std::string note{};
};

struct Changes {
  std::vector<Change> all;
  std::vector<std::string> warnings;

  bool has_regression() const;  // something is slower or broken
};

// A time counts as changed if the relative gap between the two confidence intervals exceeds both
// `threshold` and each run's noise floor. Throws if the runs have nothing in common.
Changes compare_runs(const sweep::SweepResult& before, const sweep::SweepResult& after,
                     double threshold);

// A line for each of the first few configurations whose status has changed.
std::string render_status_changes(const sweep::SweepResult& before,
                                  const sweep::SweepResult& after);

std::string render_changes(const Changes& changes, const Style& style);
std::string changes_to_json(const Changes& changes);

}  // namespace kjit::report
