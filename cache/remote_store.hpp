#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cache/binary_store.hpp"
#include "cache/manifest.hpp"
#include "cache/redis.hpp"

namespace kjit::cache {

// Entries that share one manifest and one binary.
struct EntryBatch {
  std::vector<Entry> entries{};
  std::string manifest{};
  std::string binary{};
};

// Compiled binaries in Redis. Anything that fails its checksum is treated as absent.
// docs/reference/storage.md has the format.
class RemoteStore {
 public:
  explicit RemoteStore(RedisAddress address) : address_(std::move(address)) {}

  // Returns at most one entry for each request: one whose manifest matches the files under `roots`.
  std::vector<EntryBatch> fetch(const std::vector<Fingerprint>& requests, const Roots& roots);

  void put(const EntryBatch& batch);

 private:
  using Blobs = std::map<Fingerprint, std::optional<std::string>>;

  std::vector<Redis::Reply> run(const std::vector<Redis::Command>& commands);
  Blobs fetch_blobs(const std::vector<Entry>& entries, Fingerprint Entry::*which);

  RedisAddress address_;
  std::optional<Redis> redis_;
  FileObserver observer_;
};

}  // namespace kjit::cache
