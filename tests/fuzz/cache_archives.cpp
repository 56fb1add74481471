#include "base/files.hpp"
#include "base/text.hpp"
#include "cache/binary_store.hpp"
#include "cache/manifest.hpp"
#include "cache/schemas.hpp"
#include "tests/fuzz/harness.hpp"
#include "tests/fuzz/target.hpp"

namespace kjit::fuzz {
namespace {

using cache::BinaryStore;
using cache::Fingerprint;
using cache::Manifest;

constexpr std::string_view archived_binary = "the one binary in the seed";

void import_archive(std::string_view archive) {
  BinaryStore store(":memory:");
  const bool is_whole = succeeds([&] { store.import_from(ScratchFile(archive).path()); });
  without_refusal([&] {
    require(store.verify().damaged == 0, "an import adds no damaged entry, even where it fails");
    for (const cache::ListedEntry& listed : store.list(INT64_MAX)) {
      require(store.blob(store.find(listed.fingerprint).value().binary) == archived_binary,
              "an imported binary is the one that was exported");
    }
  });
  if (!is_whole) throw Error(ErrorCode::invalid_argument, "the archive was refused");
}

void parse_manifest(std::string_view bytes) {
  const std::string written = Manifest::parse(bytes).serialize();
  require(without_refusal([&] { return Manifest::parse(written); }).serialize() == written,
          "a manifest survives being stored");
}

std::string sample_manifest() {
  const cache::Observation header{PathKind::file, Fingerprint::of("header")};
  return Manifest({{"/source/a.h", header},
                   {"/source/missing.h", {}},
                   {"/include/sub", {PathKind::directory}},
                   {"/elsewhere/b.h", header}},
                  {"/source", "/include"}, true)
      .serialize();
}

std::string sample_archive() {
  const std::string manifest = sample_manifest();
  BinaryStore store(":memory:");
  for (const char* entry : {"k<1>", "k<2>"}) {
    const cache::NewEntry added{{Fingerprint::of(entry), Fingerprint::of(manifest),
                                 Fingerprint::of(archived_binary), "metadata"},
                                {"k.cu", entry, "sm_90", "key parts"}};
    store.insert({&added, 1}, manifest, archived_binary);
  }
  const ScratchFile file("");
  store.export_to(file.path());
  // With no clock in it, it is the same each time. With small pages, few mutations hit padding.
  cache::Database exported(file.path(), cache::binaries_schema);
  for (const char* sql : {"UPDATE entries SET last_used_us = rowid", "PRAGMA journal_mode = DELETE",
                          "PRAGMA page_size = 512", "VACUUM"})
    exported.execute(sql);
  return read_file(file.path());
}

}  // namespace

void fuzz_cache_archives(std::string_view input) {
  input.starts_with("SQLite") ? import_archive(input) : parse_manifest(input);
}

Seeds cache_archives_seeds() { return {sample_archive(), sample_manifest()}; }

}  // namespace kjit::fuzz
