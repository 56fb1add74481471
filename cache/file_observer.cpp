#include "cache/file_observer.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <chrono>

#include "kjit/error.hpp"

namespace kjit::cache {
namespace {

// File times can be as coarse as 2 s, so a second edit within that time may not change the stamp. A
// stamp is trusted only if the file was at least this old when it was read.
constexpr std::chrono::nanoseconds settling_time = std::chrono::seconds(3);

constexpr std::size_t max_known_files = 100'000;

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

std::string combined_stamp(const std::vector<std::string>& paths) {
  Hasher hasher;
  for (const std::string& path : paths) {
    const Stamp stamp = Stamp::of(path);
    hasher.add(static_cast<std::uint64_t>(stamp.kind))
        .add(stamp.device)
        .add(stamp.inode)
        .add(stamp.size);
    hasher.add(stamp.modified_ns).add(stamp.changed_ns);
  }
  return hasher.finish().hex();
}

Observation FileObserver::observe(const std::string& path) {
  const Stamp stamp = Stamp::of(path);
  if (stamp.kind != PathKind::file) return {stamp.kind};
  if (const auto known = known_.find(path); known != known_.end() && known->second.stamp == stamp) {
    return {PathKind::file, known->second.contents};
  }
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  try {
    const Fingerprint contents = Fingerprint::of_file(path);
    if (now - std::chrono::nanoseconds(stamp.changed_ns) > settling_time &&
        Stamp::of(path) == stamp) {
      if (known_.size() >= max_known_files) known_.clear();
      known_.insert_or_assign(path, Known{stamp, contents});
    }
    return {PathKind::file, contents};
  } catch (const Error&) {
    return {PathKind::unreadable};
  }
}

}  // namespace kjit::cache
