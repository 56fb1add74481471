#pragma once

#include <string>
#include <vector>

#include "base/fd.hpp"

namespace kjit::server {

// A worker's own folder. It is locked while in use, so a daemon can tell what a dead one left from
// what a retiring one still needs.
struct ScratchFolder {
  std::string path;
  Fd lock;
};

// The places for those folders, best first.
class Scratch {
 public:
  explicit Scratch(std::vector<std::string> roots) : roots_(std::move(roots)) {}

  // In the first place that has room, or else the one with most.
  ScratchFolder make_folder() const;

  // Whether its disk has filled up, and another has more room.
  bool is_cramped(const std::string& folder) const;

  // Removes every folder that is not in use.
  void sweep() const;

 private:
  const std::string& best_root() const;

  std::vector<std::string> roots_;
};

}  // namespace kjit::server
