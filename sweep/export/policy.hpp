#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "kjit/sweep/results.hpp"
#include "op/winner_table.hpp"

// Turns a sweep's results into a choice of configuration for each shape.
namespace kjit::sweep {

// The one configuration that would do best over all the shapes.
struct Fixed {
  Settings params{};
  double mean_ratio = 1;  // geometric mean of its time divided by the policy's
  double worst_ratio = 1;
};

struct Policy {
  std::string kernel{};
  op::WinnerTable table{};        // a winner here may be one that is tied with its shape's best
  std::vector<Settings> rules{};  // the configurations in the table
  // For each rule, the shapes on which the sweep could not launch it. An Op finds those for itself.
  std::vector<std::vector<Settings>> refused{};
  std::size_t winners = 0;  // distinct winners, before ties were used to merge rules
  double worst_loss = 0;    // against a shape's winner, as a fraction of the winner's time
  bool checked = true;
  bool knows_constraints = true;
  std::optional<Fixed> fixed{};  // absent if no configuration runs on every shape
  std::string untuned_loss{};    // in words

  // The size of `rules` if these parameters are none of them.
  std::size_t rule_of(const Settings& params) const {
    return std::ranges::find(rules, params) - rules.begin();
  }
};

// Makes a policy for each candidate kernel that has a winner. Among tied configurations, it prefers
// those that cover the most shapes.
std::vector<Policy> make_policies(const SweepResult& sweep);

// A sentence on the scratch that the program must zero; empty if there is none.
std::string describe_zeroing(const Policy& policy);

// Sentences that describe what the policy costs and gains.
std::vector<std::string> summarise(const Policy& policy);

}  // namespace kjit::sweep
