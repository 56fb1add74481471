#include "base/stamp.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <chrono>

namespace kjit {
namespace {

// File times can be as coarse as 2 s, so a second edit within that time may not change the stamp.
constexpr std::chrono::nanoseconds settling_time = std::chrono::seconds(3);

std::int64_t nanoseconds(const timespec& time) {
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

Stamp Stamp::of(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) {
    return {errno == ENOENT || errno == ENOTDIR ? PathKind::missing : PathKind::unreadable};
  }
  if (!S_ISREG(status.st_mode)) {
    return {S_ISDIR(status.st_mode) ? PathKind::directory : PathKind::unreadable};
  }
  return {PathKind::file,
          status.st_dev,
          status.st_ino,
          status.st_size,
          nanoseconds(status.st_mtim),
          nanoseconds(status.st_ctim)};
}

bool Stamp::is_settled() const {
  return std::chrono::system_clock::now().time_since_epoch() -
             std::chrono::nanoseconds(changed_ns) >
         settling_time;
}

}  // namespace kjit
