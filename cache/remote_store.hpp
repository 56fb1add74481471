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

// Entries with the blobs that they share.
struct Parcel {
  std::vector<Entry> entries{};
  std::string manifest{};
  std::string binary{};
};

// Compiled binaries in Redis. What fails its checksum is treated as absent. docs/storage.md has the
// format.
class RemoteStore {
 public:
  explicit RemoteStore(RedisAddress address) : address_(std::move(address)) {}

  // For each request that has one, an entry whose manifest holds for the files under `roots`.
  std::vector<Parcel> fetch(const std::vector<Fingerprint>& requests, const Roots& roots);

  void put(const Parcel& parcel);

 private:
  using Blobs = std::map<Fingerprint, std::optional<std::string>>;

  std::vector<Redis::Reply> run(const std::vector<Redis::Command>& commands);
  Blobs fetch_blobs(const std::vector<Entry>& entries, Fingerprint Entry::*which);

  RedisAddress address_;
  std::optional<Redis> redis_;
  FileObserver observer_;
};

}  // namespace kjit::cache
