#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kjit/sweep/results.hpp"

// Turns a sweep's results into a choice of configuration for each shape.
namespace kjit::sweep {

struct Shape {
  Settings values{};
  std::size_t rule = 0;
  std::vector<std::string> constraints{};  // of the rule's configuration, as found at this shape
  double time_us = 0;
  std::vector<NamedValue> derived{};  // these two are as in sweep::Result
  std::vector<std::vector<std::string>> geometries{};
  std::string problem{};  // its name
};

// The one configuration that would do best over all the shapes.
struct Fixed {
  Settings params{};
  double mean_ratio = 1;  // geometric mean of its time divided by the policy's
  double worst_ratio = 1;
};

struct Policy {
  std::string kernel{};
  std::vector<Settings> rules{};  // the configurations that it uses
  std::vector<Shape> shapes{};
  // For each rule, the shapes on which it failed.
  std::vector<std::vector<Settings>> failures{};
  std::size_t winners = 0;  // distinct winners, before ties were used to merge rules
  double worst_loss = 0;    // against a shape's winner, as a fraction of the winner's time
  bool checked = true;
  bool knows_constraints = true;
  std::optional<Fixed> fixed{};  // absent if no configuration runs on every shape
  std::string untuned_loss{};    // in words
};

// Makes a policy for each candidate kernel that has a winner. Among tied configurations, it prefers
// those that cover the most shapes.
std::vector<Policy> make_policies(const SweepResult& sweep);

// Sentences that describe what the policy costs and gains.
std::vector<std::string> summarise(const Policy& policy);

}  // namespace kjit::sweep
