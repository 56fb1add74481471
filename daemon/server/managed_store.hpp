#pragma once

#include <fmt/core.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "base/files.hpp"
#include "cache/database.hpp"
#include "cache/file_observer.hpp"
#include "daemon/server/log.hpp"
#include "daemon/server/private_file.hpp"
#include "protocol/temporary_home.hpp"

namespace kjit::server {

// Renames a database and its journals, and returns its new path.
std::string set_aside(const std::string& path);

bool can_write(const std::string& path);

// Removes a database and its journals, and their folder if that is then empty.
void remove_database(const std::string& path);

// Keeps a store usable in a long-running daemon. The store is opened on first use, and reopened
// after a storage error or if its file has been deleted or replaced. A damaged file is renamed, and
// a new one is created.
//
// While the file cannot be written, a temporary store takes the writes and reads both. Its rows
// are moved home once they can be.
template <class Store>
class ManagedStore {
 public:
  ManagedStore(std::string path, protocol::Locations locations)
      : home_path_(std::move(path)), locations_(std::move(locations)), path_(home_path_) {}

  // `work` may be run several times.
  template <class Work>
  auto use(Work work) {
    if (is_temporary() && std::chrono::steady_clock::now() > next_try_at_home_)
      switch_to(home_path_);
    if (!is_temporary()) {
      try {
        if (!store_) move_temporary_rows_home();
        return use_current(work);
      } catch (const cache::UnwritableDatabase& error) {
        leave_home(error);
      }
    }
    try {
      return use_current(work);
    } catch (const cache::UnwritableDatabase&) {
      switch_to(home_path_);  // which can perhaps still be read
      throw;
    }
  }

  // For work that removes rows, which must reach a home that is full.
  template <class Work>
  void use_each(Work work) {
    if (!is_file(home_path_)) return use(work);
    if (!can_write(home_path_)) {
      use(work);
      throw Error(ErrorCode::storage,
                  fmt::format("cannot write {}, so this reached only what is kept in {}",
                              home_path_, parent_path(path_)));
    }
    switch_to(home_path_);
    use_current(work);
    if (!has_temporary_rows()) return;
    Store temporary(temporary_path());
    work(temporary);
    close();
  }

  // Call it after a write. The first time that one goes to a temporary store, it logs a notice of
  // that, and returns the notice.
  std::string announce_if_temporary() const {
    return is_temporary() ? log::notice_once(fmt::format(
                                "cannot write {}. Until kjit can, it keeps what is new in {}",
                                why_temporary_, parent_path(path_)))
                          : "";
  }

  bool is_open() const { return store_.has_value(); }

  // Increases whenever something that was read from the store may no longer be in it. Any thread
  // may read it.
  std::uint64_t generation() const { return generation_; }
  void start_generation() { ++generation_; }

 private:
  bool is_temporary() const { return path_ != home_path_; }

  std::string temporary_path() const {
    return fmt::format("{}/{}", protocol::temporary_home(locations_), file_name(home_path_));
  }

  bool has_temporary_rows() const {
    if (Stamp::of(temporary_path()).size == 0) return false;
    protocol::make_temporary_home(parent_path(temporary_path()));
    return true;
  }

  void leave_home(const Error& cause) {
    const std::string path = temporary_path();
    protocol::make_temporary_home(parent_path(path));
    switch_to(path);
    why_temporary_ = cause.what();
    next_try_at_home_ = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  }

  void move_temporary_rows_home() try {
    if (!has_temporary_rows()) return;
    auto take_rows = [&](Store& store) { store.import_from(temporary_path()); };
    use_current(take_rows);
    remove_database(temporary_path());
  } catch (const cache::UnwritableDatabase&) {
    throw;
  } catch (const Error& error) {
    log::warn("cannot move {} home: {}", temporary_path(), error.what());
  }

  template <class Work>
  auto use_current(Work& work) {
    try {
      return attempt(work);
    } catch (const cache::DamagedDatabase& damage) {
      replace(damage);
    }
    return attempt(work);
  }

  template <class Work>
  auto attempt(Work& work) try {
    if (has_moved()) close();
    if (!store_) open();
    return work(*store_);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::storage) close();
    throw;
  }

  // SQLite gives a new journal the permissions of its database.
  void open() {
    create_private_file(path_);
    for (const char* suffix : {"-wal", "-shm"}) make_private(path_ + suffix);
    file_ = Stamp::of(path_);
    store_.emplace(path_, cache::Database::Access::read_write, is_temporary() ? home_path_ : "");
    file_ = Stamp::of(path_);
  }

  bool has_moved() const {
    const Stamp now = Stamp::of(path_);
    return now.inode != file_.inode || now.device != file_.device;
  }

  void close() {
    store_.reset();
    start_generation();
  }

  void switch_to(std::string path) {
    if (path != path_) close();
    path_ = std::move(path);
  }

  void replace(const Error& damage) {
    if (has_moved()) return;  // another daemon has already replaced the file
    const std::string kept = set_aside(path_);
    std::string outcome = "a new one takes its place";
    if constexpr (Store::is_worth_salvaging) {
      try {
        auto salvage = [&](Store& store) { return store.import_from(kept); };
        outcome = fmt::format("{} rows were saved from it", attempt(salvage));
      } catch (const Error&) {
        outcome = "nothing could be saved from it";
      }
    }
    log::notice(fmt::format("{}; it is kept as {}, and {}", damage.what(), kept, outcome));
  }

  std::string home_path_;
  protocol::Locations locations_;
  std::string path_;  // of the store that is in use
  std::string why_temporary_;
  std::chrono::steady_clock::time_point next_try_at_home_;
  Stamp file_;
  std::optional<Store> store_;
  std::atomic<std::uint64_t> generation_ = 0;
};

}  // namespace kjit::server
