#include "daemon/server/scratch.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "base/file_system.hpp"
#include "base/files.hpp"
#include "protocol/endpoint.hpp"

namespace kjit::server {
namespace {

constexpr std::uint64_t enough_free_bytes = 256 << 20;  // for a large precompiled header

Fd try_to_lock(const std::string& folder) {
  Fd lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return lock && ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(lock) : Fd();
}

// In /tmp, anyone could have made the folder above a root.
bool is_another_users(const std::string& root) {
  struct stat status {};
  return ::lstat(parent_path(root).c_str(), &status) == 0 &&
         (status.st_uid != ::geteuid() || !S_ISDIR(status.st_mode));
}

}  // namespace

const std::string& Scratch::best_root() const {
  const std::string* best = roots_.data();
  std::uint64_t most = 0;
  for (const std::string& root : roots_) {
    const FileSystem disk = FileSystem::at(root);
    if (!disk.writable || is_another_users(root)) continue;
    if (disk.free_bytes >= enough_free_bytes) return root;
    if (disk.free_bytes <= most) continue;
    best = &root;
    most = disk.free_bytes;
  }
  return *best;
}

ScratchFolder Scratch::make_folder() const {
  const std::string& root = best_root();
  protocol::make_private_directory(parent_path(root));
  // Another daemon's `remove_unused` may delete the folder before it is locked.
  for (int attempt = 0; attempt < 3; ++attempt) {
    make_directories(root);
    std::string path = root + "/XXXXXX";
    if (::mkdtemp(path.data()) == nullptr) continue;
    if (Fd lock = try_to_lock(path); lock && is_directory(path)) return {path, std::move(lock)};
  }
  throw_errno("cannot make a scratch folder in " + root, ErrorCode::storage);
}

bool Scratch::is_low_on_space(const std::string& folder) const {
  return FileSystem::at(folder).free_bytes < enough_free_bytes &&
         best_root() != parent_path(folder);
}

void Scratch::remove_unused() const {
  for (const std::string& root : roots_) {
    if (is_another_users(root)) continue;
    for (const std::string& folder : list_directory(root)) {
      if (const Fd lock = try_to_lock(folder)) remove_tree(folder);
    }
    ::rmdir(root.c_str());
  }
}

}  // namespace kjit::server
