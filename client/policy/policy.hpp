#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kjit/sweep/results.hpp"

// Turns a sweep's results into a choice of configuration for each shape.
namespace kjit::policy {

struct Shape {
  sweep::Settings values;
  std::size_t rule;
  std::vector<std::string> constraints;  // of the rule's configuration, as found at this shape
  double time_us;
};

// The one configuration that would do best over all the shapes.
struct Fixed {
  sweep::Settings params{};
  double mean_ratio = 1;  // geometric, of its times over the policy's
  double worst_ratio = 1;
};

struct Policy {
  std::string kernel{};
  std::vector<sweep::Settings> rules{};  // the configurations that it uses
  std::vector<Shape> shapes{};
  // For each rule, the shapes on which it failed.
  std::vector<std::vector<sweep::Settings>> failures{};
  std::size_t winners = 0;  // distinct ones, before ties were used
  double worst_loss = 0;    // against a shape's own best, as a share of its time
  bool checked = true;
  bool knows_constraints = true;
  std::optional<Fixed> fixed{};  // nothing where none runs on every shape
};

// One for each candidate kernel that has a winner. Among tied configurations it takes those that
// serve most shapes.
std::vector<Policy> make_policies(const sweep::SweepResult& sweep);

// What it costs and gains, as sentences.
std::vector<std::string> summarise(const Policy& policy);

}  // namespace kjit::policy
