#pragma once

#include <cstdint>
#include <string>

namespace kjit {

// These letters are stored in manifests.
enum class PathKind : char { missing = 'm', directory = 'd', file = 'f', unreadable = 'u' };

// The result of stat on a path, following symlinks. It includes ctime because, unlike mtime, that
// cannot be set back.
struct Stamp {
  static Stamp of(const std::string& path);

  // Whether the file is old enough that any further edit will change its stamp. Ask before reading
  // the file; only then does an equal stamp later show that the contents are the same.
  bool is_settled() const;

  PathKind kind = PathKind::missing;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;
  std::int64_t changed_ns = 0;

  bool operator==(const Stamp&) const = default;
};

}  // namespace kjit
