#include "cache/remote_store.hpp"

#include <fmt/core.h>

#include <charconv>
#include <set>

#include "base/text.hpp"
#include "cache/compression.hpp"

namespace kjit::cache {
namespace {

// The last list index that is kept for a request. Its entries differ in their headers.
const std::string last_entry_kept = "15";

std::string entries_key(const Fingerprint& request) { return "kjit:1:entries:" + request.hex(); }
std::string blob_key(const Fingerprint& checksum) { return "kjit:1:blob:" + checksum.hex(); }

std::string pack(const Entry& entry) {
  return fmt::format("{}{}{}{} {}", entry.checksum().bytes(), entry.manifest.bytes(),
                     entry.binary.bytes(), entry.compile_time.count(), entry.metadata);
}

std::optional<Entry> unpack(const Fingerprint& request, std::string_view packed) {
  constexpr std::size_t size = Fingerprint::size;
  const std::size_t space = packed.find(' ', 3 * size);
  if (space == std::string_view::npos) return std::nullopt;
  const auto field = [&](std::size_t i) {
    return Fingerprint::from_bytes(packed.substr(i * size, size)).value();
  };
  std::uint32_t compile_us = 0;
  std::from_chars(&packed[3 * size], &packed[space], compile_us);
  Entry entry{request, field(1), field(2), std::string(packed.substr(space + 1)),
              std::chrono::microseconds(compile_us)};
  return entry.checksum() == field(0) ? std::optional(std::move(entry)) : std::nullopt;
}

}  // namespace

std::vector<Redis::Reply> RemoteStore::run(const std::vector<Redis::Command>& commands) {
  if (commands.empty()) return {};
  if (!redis_ || !redis_->is_connected()) redis_.emplace(address_);
  return redis_->run(commands);
}

RemoteStore::Blobs RemoteStore::fetch_blobs(const std::vector<Entry>& entries,
                                            Fingerprint Entry::*which) {
  Blobs blobs;
  for (const Entry& entry : entries) blobs[entry.*which];
  std::vector<Redis::Command> commands;
  for (const auto& [checksum, bytes] : blobs) commands.push_back({"GET", blob_key(checksum)});
  const std::vector<Redis::Reply> replies = run(commands);
  auto reply = replies.begin();
  for (auto& [checksum, bytes] : blobs) bytes = decompress(join(*reply++, ""), checksum);
  return blobs;
}

std::vector<EntryBatch> RemoteStore::fetch(const std::vector<Fingerprint>& requests,
                                           const Roots& roots) {
  std::vector<Redis::Command> commands;
  commands.reserve(requests.size());
  for (const Fingerprint& request : requests)
    commands.push_back({"LRANGE", entries_key(request), "0", last_entry_kept});
  const std::vector<Redis::Reply> lists = run(commands);
  std::vector<Entry> entries;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    for (const std::string& packed : lists[i]) {
      if (std::optional<Entry> entry = unpack(requests[i], packed)) entries.push_back(*entry);
    }
  }

  Blobs manifests = fetch_blobs(entries, &Entry::manifest);
  for (auto& [checksum, bytes] : manifests) {
    if (bytes && Manifest::parse(*bytes).first_change(roots, observer_)) bytes.reset();
  }
  std::set<Fingerprint> answered;
  std::erase_if(entries, [&](const Entry& entry) {
    return !manifests.at(entry.manifest) || !answered.insert(entry.request).second;
  });

  const Blobs binaries = fetch_blobs(entries, &Entry::binary);
  std::map<std::pair<Fingerprint, Fingerprint>, std::vector<Entry>> sharing;
  for (const Entry& entry : entries) sharing[{entry.manifest, entry.binary}].push_back(entry);
  std::vector<EntryBatch> batches;
  for (auto& [blobs, sharers] : sharing) {
    if (const std::optional<std::string>& binary = binaries.at(blobs.second))
      batches.push_back({std::move(sharers), manifests.at(blobs.first).value(), *binary});
  }
  return batches;
}

// The blobs are written first, so that a reader never finds an entry without its blobs.
void RemoteStore::put(const EntryBatch& batch) {
  const Entry& first = batch.entries.at(0);
  std::vector<Redis::Command> commands{{"SET", blob_key(first.manifest), compress(batch.manifest)},
                                       {"SET", blob_key(first.binary), compress(batch.binary)}};
  for (const Entry& entry : batch.entries) {
    commands.push_back({"LPUSH", entries_key(entry.request), pack(entry)});
    commands.push_back({"LTRIM", entries_key(entry.request), "0", last_entry_kept});
  }
  run(commands);
}

}  // namespace kjit::cache
