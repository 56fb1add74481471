#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "base/files.hpp"
#include "cache/database.hpp"
#include "cache/file_observer.hpp"
#include "daemon/server/log.hpp"

namespace kjit::server {

// Renames a database and its journals, and returns its new path.
std::string set_aside(const std::string& path);

// Keeps a store usable in a long-running daemon. The store is opened on first use, and reopened
// after a storage error or if its file has been deleted or replaced. A damaged file is renamed, and
// a new one is created.
template <class Store>
class ManagedStore {
 public:
  explicit ManagedStore(std::string path) : path_(std::move(path)) {}

  // `work` may be run twice.
  template <class Work>
  auto use(Work work) {
    try {
      return attempt(work);
    } catch (const cache::DamagedDatabase& damage) {
      replace(damage);
    }
    return attempt(work);
  }

  bool is_open() const { return store_.has_value(); }

  // Increases whenever something that was read from the store may no longer be in it. Any thread
  // may read it.
  std::uint64_t generation() const { return generation_; }
  void start_generation() { ++generation_; }

 private:
  template <class Work>
  auto attempt(Work& work) try {
    if (has_moved()) close();
    if (!store_) {
      make_directories(parent_path(path_));
      file_ = Stamp::of(path_);
      store_.emplace(path_);
      file_ = Stamp::of(path_);
    }
    return work(*store_);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::storage) close();
    throw;
  }

  bool has_moved() const {
    const Stamp now = Stamp::of(path_);
    return now.inode != file_.inode || now.device != file_.device;
  }

  void close() {
    store_.reset();
    start_generation();
  }

  void replace(const Error& damage) {
    if (has_moved()) return;  // another daemon has already replaced the file
    const std::string kept = set_aside(path_);
    std::string outcome = "a new one takes its place";
    if constexpr (requires(Store & store) { store.salvage(kept); }) {
      try {
        auto salvage = [&](Store& store) { return store.salvage(kept); };
        outcome = fmt::format("{} rows were saved from it", attempt(salvage));
      } catch (const Error&) {
        outcome = "nothing could be saved from it";
      }
    }
    log::notice(fmt::format("{}; it is kept as {}, and {}", damage.what(), kept, outcome));
  }

  std::string path_;
  Stamp file_;
  std::optional<Store> store_;
  std::atomic<std::uint64_t> generation_ = 0;
};

}  // namespace kjit::server
