#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "op/winner.hpp"

namespace kjit::op {

// How a configuration fared on the device, on one shape.
struct Trial {
  std::string kernel;
  spec::Settings params;
  spec::Settings shape;
  std::string fingerprint;  // as the winner's
  bool failed;              // it was wrong, faulted or timed out
};

// Where configurations have failed. A failure lasts until a later trial on that shape passes.
class Failures {
 public:
  // Add the oldest first.
  void add(const Trial& trial);

  // Whether this very binary failed on the winner's own shape, as under a tighter tolerance.
  bool on_own_shape(const Winner& winner) const;
  // Whether its configuration failed on another shape. One that the winner could never be asked to
  // serve, as with another element type, does not count.
  bool on_another_shape(const Winner& winner) const;

 private:
  struct OnShape {
    spec::Settings shape;
    bool latest_failed = false;
    std::set<std::string> failed_binaries{};
  };
  using Configuration = std::pair<std::string, std::string>;  // a kernel and its parameters' key

  std::map<Configuration, std::map<std::string, OnShape>> failed_;  // and then by the shape's key
};

// The winners that may be launched, and the one rule for where. Ops, bundles, exported headers and
// Client::best all go by it.
class WinnerTable {
 public:
  WinnerTable() = default;
  // Drops a winner that failed on its own shape, and keeps one that failed on another to its own.
  // Among equally near winners, the first is preferred.
  explicit WinnerTable(std::vector<Winner> winners, const Failures& failures = {});

  const std::vector<Winner>& all() const { return winners_; }
  std::vector<const Winner*> tuned_at(const spec::Settings& shape) const;

 private:
  std::vector<Winner> winners_;
};

}  // namespace kjit::op
