#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "base/stamp.hpp"
#include "cache/fingerprint.hpp"

namespace kjit::cache {

// What a compiler finds at a path.
struct Observation {
  PathKind kind = PathKind::missing;
  Fingerprint contents{};  // of a file

  bool operator==(const Observation&) const = default;
};

// Changes when any of the files is written or replaced.
std::string combined_stamp(const std::vector<std::string>& paths);

// Hashes files, and remembers the hashes. A file is read again only if its stamp has changed, or is
// too recent to trust.
class FileObserver {
 public:
  Observation observe(const std::string& path);

 private:
  struct Known {
    Stamp stamp;
    Fingerprint contents;
  };
  std::unordered_map<std::string, Known> known_;
};

}  // namespace kjit::cache
