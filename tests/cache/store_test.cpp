#include <array>
#include <random>

#include "base/files.hpp"
#include "cache/binary_store.hpp"
#include "cache/measurement_store.hpp"
#include "cache/schemas.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

using cache::Fingerprint;

class Store : public Sandbox {
 protected:
  static std::string noise(const std::string& seed) {
    std::seed_seq seeds(seed.begin(), seed.end());
    std::mt19937 random(seeds);
    std::string bytes(10'000, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    return bytes;
  }

  static cache::Entry add(cache::BinaryStore& store, const std::string& name,
                          const std::string& binary) {
    const cache::NewEntry added{
        {Fingerprint::of(name), Fingerprint::of("manifest"), Fingerprint::of(binary), "metadata"},
        {name}};
    store.insert({&added, 1}, "manifest", binary);
    return added.entry;
  }

  void tamper(const std::string& file, const char* sql) const {
    cache::Database(path(file), cache::binaries_schema).execute(sql);
  }
};

TEST(Fingerprints, AreXxh3AndKeepFieldsApart) {
  EXPECT_EQ(Fingerprint::of("").hex(), "99aa06d3014798d86001c324468d497f");
  EXPECT_NE(cache::Hasher().add("ab").add("c").finish(),
            cache::Hasher().add("a").add("bc").finish());
  EXPECT_EQ(Fingerprint::from_hex(Fingerprint::of("x").hex()), Fingerprint::of("x"));
}

TEST_F(Store, BlobsAreCompressedSharedAndDroppedWithTheirLastEntry) {
  cache::BinaryStore store(path("a.db"));
  const std::string binary(1'000'000, 'x');
  add(store, "first", binary);
  const cache::Entry second = add(store, "second", binary);
  EXPECT_LT(store.totals().stored_bytes, 3000U);
  EXPECT_EQ(store.blob(second.binary), binary);
  EXPECT_EQ(store.clear().changed, 2U);
  EXPECT_EQ(store.totals().stored_bytes, 0U);
}

TEST_F(Store, EvictsTheLeastRecentlyUsedPastItsLimit) {
  cache::BinaryStore store(path("a.db"));
  store.set_limit(35'000);
  const std::array entries{add(store, "a", noise("a")), add(store, "b", noise("b")),
                           add(store, "c", noise("c"))};
  store.note_hit(entries[0].fingerprint(), std::chrono::seconds(2));
  add(store, "d", noise("d"));
  EXPECT_TRUE(store.find(entries[0].fingerprint()));
  EXPECT_FALSE(store.find(entries[1].fingerprint()));
  EXPECT_TRUE(store.find(entries[2].fingerprint()));
  EXPECT_EQ(store.totals().time_saved, std::chrono::seconds(2));
}

TEST_F(Store, DamagedBlobOrMetadataIsNeverServed) {
  cache::BinaryStore store(path("a.db"));
  const cache::Entry blob = add(store, "blob", noise("blob"));
  tamper("a.db",
         "UPDATE blobs SET zstd = CAST(substr(zstd, 1, 99) || 'X' || substr(zstd, 101) AS BLOB) "
         "WHERE size > 100");
  const cache::Entry metadata = add(store, "metadata", noise("metadata"));
  const cache::Entry sound = add(store, "sound", noise("sound"));
  tamper("a.db", "UPDATE entries SET metadata = 'other' WHERE source = 'metadata'");

  EXPECT_EQ(store.verify().damaged, 2U);
  EXPECT_THAT(store.candidates(blob.request), IsEmpty());
  EXPECT_THAT(store.candidates(metadata.request), IsEmpty());
  EXPECT_EQ(store.blob(sound.binary), noise("sound"));
}

TEST_F(Store, ImportTakesSoundEntriesAndCountsTheRest) {
  cache::BinaryStore from(path("from.db"));
  const cache::Entry sound = add(from, "sound", noise("sound"));
  add(from, "damaged", noise("damaged"));
  from.export_to(path("archive"));
  tamper("archive", "UPDATE entries SET metadata = 'other' WHERE source = 'damaged'");

  cache::BinaryStore to(path("to.db"));
  const cache::MaintenanceCounts tally = to.import_from(path("archive"));
  EXPECT_EQ(tally.changed, 1U);
  EXPECT_EQ(tally.damaged, 1U);
  EXPECT_EQ(to.blob(sound.binary), noise("sound"));
  EXPECT_EQ(error_of([&] { to.import_from(write("junk", "junk")); }).code(),
            ErrorCode::invalid_argument);
}

TEST_F(Store, OlderSchemaIsMigratedAndNewerIsLeftUntouched) {
  constexpr std::array scripts{"CREATE TABLE t (a); INSERT INTO t VALUES (7)",
                               "ALTER TABLE t ADD b DEFAULT 5"};
  const cache::Schema first{"a test", 1, std::span(scripts).first(1)};
  const cache::Schema second{"a test", 1, scripts};
  EXPECT_EQ(cache::Database(path("t.db"), first).scalar("PRAGMA user_version"), 1);
  EXPECT_EQ(cache::Database(path("t.db"), second).scalar("SELECT a * b FROM t"), 35);

  const std::string before = read_file(path("t.db"));
  EXPECT_THAT(error_of([&] { cache::Database(path("t.db"), first); }).what(),
              HasSubstr("from a newer kjit"));
  EXPECT_THAT(error_of([&] { cache::BinaryStore(path("t.db")); }).what(),
              HasSubstr("is not a kjit binary cache"));
  EXPECT_EQ(read_file(path("t.db")), before);
}

TEST_F(Store, MeasurementsAreReplacedByKeyAndFoundBySubject) {
  const std::vector<cache::StoredMeasurement> recorded{
      {Fingerprint::of("1"), {"job", "gpu", "N=1", "a"}, "", "ok", 9},
      {Fingerprint::of("2"), {"job", "gpu", "N=1", "b'; --"}, "", "ok", 2},
      {Fingerprint::of("1"), {"job", "gpu", "N=1", "a"}, "", "ok", 1}};
  cache::MeasurementStore(path("m.db")).record(recorded);
  cache::MeasurementStore store(path("m.db"));
  EXPECT_EQ(store.find(Fingerprint::of("1")).value().time_us, 1);
  EXPECT_EQ(store.search({.job = "job"}).size(), 2U);
  EXPECT_EQ(store.search({.kernel = "b'; --"}).at(0).time_us, 2);
}

}  // namespace
}  // namespace kjit::test
