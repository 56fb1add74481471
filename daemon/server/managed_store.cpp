#include "daemon/server/managed_store.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>

#include "base/fd.hpp"

namespace kjit::server {

std::string set_aside(const std::string& path) {
  std::string kept = path + ".damaged-1";
  for (int number = 2; is_file(kept); ++number) kept = fmt::format("{}.damaged-{}", path, number);
  // Rename the journals first. SQLite would discard any that were left when it created the new
  // file.
  for (const char* suffix : {"-wal", "-shm", "-journal", ""}) {
    if (std::rename((path + suffix).c_str(), (kept + suffix).c_str()) != 0 && errno != ENOENT)
      throw_errno(path + " is damaged, and cannot be set aside", ErrorCode::storage);
  }
  return kept;
}

}  // namespace kjit::server
