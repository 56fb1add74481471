#include "cache/file_observer.hpp"

#include "kjit/error.hpp"

namespace kjit::cache {
namespace {

constexpr std::size_t max_known_files = 100'000;

}  // namespace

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
  const bool is_settled = stamp.is_settled();
  try {
    const Fingerprint contents = Fingerprint::of_file(path);
    if (is_settled && Stamp::of(path) == stamp) {
      if (known_.size() >= max_known_files) known_.clear();
      known_.insert_or_assign(path, Known{stamp, contents});
    }
    return {PathKind::file, contents};
  } catch (const Error&) {
    return {PathKind::unreadable};
  }
}

}  // namespace kjit::cache
