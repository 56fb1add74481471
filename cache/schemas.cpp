#include "cache/schemas.hpp"

#include <array>

namespace kjit::cache {
namespace {

// The triggers keep the totals and drop unused blobs, so that nothing scans the tables.
constexpr std::array binaries_migrations{R"sql(
  CREATE TABLE blobs (
    checksum BLOB PRIMARY KEY,
    size     INTEGER NOT NULL,
    zstd     BLOB NOT NULL);

  CREATE TABLE entries (
    fingerprint  BLOB PRIMARY KEY,
    request      BLOB NOT NULL,
    manifest     BLOB NOT NULL,
    binary       BLOB NOT NULL,
    metadata     BLOB NOT NULL,
    checksum     BLOB NOT NULL,
    compile_us   INTEGER NOT NULL,
    source       TEXT NOT NULL,
    entry        TEXT NOT NULL,
    target       TEXT NOT NULL,
    key_parts    BLOB NOT NULL,
    hits         INTEGER NOT NULL DEFAULT 0,
    last_used_us INTEGER NOT NULL);
  CREATE INDEX entries_by_request ON entries (request, last_used_us);
  CREATE INDEX entries_by_manifest ON entries (manifest);
  CREATE INDEX entries_by_binary ON entries (binary);
  CREATE INDEX entries_by_source ON entries (source, last_used_us);
  CREATE INDEX entries_by_use ON entries (last_used_us);

  CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;
  INSERT INTO counters VALUES ('entries', 0), ('stored_bytes', 0), ('limit_bytes', 5 << 30),
                              ('hits', 0), ('misses', 0), ('saved_us', 0);

  CREATE TRIGGER blob_added AFTER INSERT ON blobs BEGIN
    UPDATE counters SET value = value + length(new.zstd) WHERE name = 'stored_bytes';
  END;
  CREATE TRIGGER blob_removed AFTER DELETE ON blobs BEGIN
    UPDATE counters SET value = value - length(old.zstd) WHERE name = 'stored_bytes';
  END;
  CREATE TRIGGER entry_added AFTER INSERT ON entries BEGIN
    UPDATE counters SET value = value + 1 WHERE name = 'entries';
    UPDATE counters SET value = value + length(new.metadata) + length(new.key_parts) + 512
      WHERE name = 'stored_bytes';
  END;
  CREATE TRIGGER entry_removed AFTER DELETE ON entries BEGIN
    UPDATE counters SET value = value - 1 WHERE name = 'entries';
    UPDATE counters SET value = value - length(old.metadata) - length(old.key_parts) - 512
      WHERE name = 'stored_bytes';
    DELETE FROM blobs WHERE checksum IN (old.manifest, old.binary)
      AND NOT EXISTS (SELECT 1 FROM entries WHERE manifest = blobs.checksum)
      AND NOT EXISTS (SELECT 1 FROM entries WHERE binary = blobs.checksum);
  END;
)sql"};

constexpr std::array measurements_migrations{R"sql(
  CREATE TABLE measurements (
    key      BLOB PRIMARY KEY,
    job      TEXT NOT NULL,
    device   TEXT NOT NULL,
    problem  TEXT NOT NULL,
    kernel   TEXT NOT NULL,
    params   TEXT NOT NULL,
    status   TEXT NOT NULL,
    time_us  REAL NOT NULL,
    details  TEXT NOT NULL,
    recorded INTEGER NOT NULL);
)sql"};

}  // namespace

const Schema binaries_schema{"a kjit binary cache", 0x6b6a6201, binaries_migrations};
const Schema measurements_schema{"a kjit measurement database", 0x6b6a6d01,
                                 measurements_migrations};

}  // namespace kjit::cache
