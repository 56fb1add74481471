#pragma once

#include <string>
#include <vector>

#include "base/fd.hpp"

namespace kjit::server {

// A worker's temporary folder. It is locked while in use, so that a daemon can tell a dead daemon's
// leftovers from the folders that a retiring daemon still needs.
struct ScratchFolder {
  std::string path;
  Fd lock;
};

// Creates scratch folders under a list of roots, which are in order of preference.
class Scratch {
 public:
  explicit Scratch(std::vector<std::string> roots) : roots_(std::move(roots)) {}

  // Uses the first root with enough free space, or else the one with the most.
  ScratchFolder make_folder() const;

  // Whether the folder's disk is nearly full, and another root has more room.
  bool is_low_on_space(const std::string& folder) const;

  // Removes every folder that is not in use.
  void remove_unused() const;

 private:
  const std::string& best_root() const;

  std::vector<std::string> roots_;
};

}  // namespace kjit::server
