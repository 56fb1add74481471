#include "daemon/server/store_keeper.hpp"

#include <cerrno>
#include <cstdio>

#include "base/fd.hpp"
#include "base/text.hpp"

namespace kjit::server {

std::string set_aside(const std::string& path) {
  std::string kept = path + ".damaged-1";
  for (int number = 2; is_file(kept); ++number) kept = concat(path, ".damaged-", number);
  // The journals go first: one left behind would be thrown away by the next file.
  for (const char* suffix : {"-wal", "-shm", "-journal", ""}) {
    if (std::rename((path + suffix).c_str(), (kept + suffix).c_str()) != 0 && errno != ENOENT)
      throw_errno(path + " is damaged, and cannot be set aside", ErrorCode::storage);
  }
  return kept;
}

}  // namespace kjit::server
