#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "cache/fingerprint.hpp"

namespace kjit::cache {

// These letters are stored in manifests.
enum class PathKind : char { missing = 'm', directory = 'd', file = 'f', unreadable = 'u' };

// What a compiler finds at a path.
struct Observation {
  PathKind kind = PathKind::missing;
  Fingerprint contents{};  // of a file

  bool operator==(const Observation&) const = default;
};

// The result of stat on a path, following symlinks. It includes ctime because, unlike mtime, that
// cannot be set back.
struct Stamp {
  static Stamp of(const std::string& path);

  PathKind kind = PathKind::missing;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;
  std::int64_t changed_ns = 0;

  bool operator==(const Stamp&) const = default;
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
