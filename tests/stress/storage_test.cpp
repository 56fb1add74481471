#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <random>

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/stamp.hpp"
#include "cache/binary_store.hpp"
#include "cache/schemas.hpp"
#include "kjit/sweep/history.hpp"
#include "protocol/endpoint.hpp"
#include "protocol/temporary_home.hpp"
#include "tests/support/stress.hpp"

namespace kjit::test {
namespace {

constexpr std::size_t page_bytes = 4096;

class Storage : public Stress {
 protected:
  std::string binaries() const { return path("home/binaries.db"); }
  std::string measurements() const { return path("home/measurements.db"); }

  void record_rows(int count) {
    std::vector<Measurement> rows(count);
    for (int i = 0; i < count; ++i)
      rows[i] = {.key = std::to_string(i), .details = std::string(200, 'x')};
    client().record(rows);
  }

  // Returns the file as it is left.
  std::string overwrite(const std::string& file, std::size_t at, const std::string& bytes) {
    restart();
    std::string contents = read_file(file);
    write_file(file, contents.replace(at, bytes.size(), bytes));
    return contents;
  }
};

TEST_F(Storage, AFlippedByteInABinaryIsFoundAndItIsCompiledAgain) {
  const std::string sound = compile_for(client(), 1).binary();
  restart();
  std::string packed;
  {
    cache::Database database(binaries(), cache::binaries_schema);
    cache::Rows rows = database.query("SELECT zstd FROM blobs WHERE size = ?", sound.size());
    ASSERT_TRUE(rows.next());
    packed = rows.text(0);
  }
  const std::size_t at = read_file(binaries()).find(packed.substr(100, 16));
  overwrite(binaries(), at, {static_cast<char>(packed[100] ^ 1)});
  EXPECT_TRUE(compile_for(client(), 1).binary() == sound);
  EXPECT_EQ(client().status().compiled, 1U);
}

TEST_F(Storage, NoDamageToTheCacheGivesAWrongBinaryOrAFailure) {
  require_compiler(Backend::cuda);
  if (IsSkipped()) return;
  const auto binary = [&](int value) {
    return compile_for(client(), value, Backend::cuda).binary();
  };
  const std::vector<std::string> sound{binary(0), binary(1), binary(2)};
  restart();
  const std::string intact = read_file(binaries());
  std::mt19937 random(1);
  for (int round = 0; round < stress_size(8, 100); ++round) {
    restart();
    remove_tree(path("home"));
    write("home/binaries.db", intact);
    std::string noise(1 << random() % 12, '\0');
    for (char& byte : noise) byte = static_cast<char>(random());
    const std::size_t page_end = (1 + random() % (intact.size() / page_bytes)) * page_bytes;
    // A page's header is at its start, and its rows are at its end.
    overwrite(binaries(), page_end - (round % 2 == 0 ? page_bytes : noise.size()), noise);
    for (int value = 0; value < 3; ++value) EXPECT_TRUE(binary(value) == sound[value]) << round;
  }
}

TEST_F(Storage, ADamagedCacheIsSetAsideAndANewOneServes) {
  for (const std::size_t at : {std::size_t{0}, page_bytes}) {
    compile_for(client(), 1).info();
    restart();
    const std::string damaged =
        overwrite(binaries(), at, std::string(read_file(binaries()).size() - at, 'x'));
    EXPECT_EQ(compile_for(client(), 1).info().warning, "");
    EXPECT_TRUE(compile_for(client(), 1).info().cache_hit);
    const std::string kept = fmt::format("{}.damaged-{}", binaries(), at == 0 ? 1 : 2);
    EXPECT_TRUE(read_file(kept) == damaged);
    EXPECT_THAT(kjit({"daemon", "status"}).out, HasSubstr("it is kept as " + kept));
  }
}

TEST_F(Storage, VerifyFindsDamageThatNoLookUpHasMet) {
  compile_for(client(), 1).info();
  restart();
  const auto index =
      cache::Database(binaries(), cache::binaries_schema)
          .scalar("SELECT rootpage FROM sqlite_schema WHERE name = 'entries_by_source'");
  overwrite(binaries(), (index - 1) * page_bytes, std::string(page_bytes, 'x'));
  const Finished verified = kjit({"cache", "verify"});
  EXPECT_EQ(verified.status, 1);
  EXPECT_THAT(verified.err, HasSubstr("set aside"));
  EXPECT_EQ(kjit({"cache", "verify"}).status, 0);
}

TEST_F(Storage, ADamagedArchiveIsRefusedAndTheCacheStays) {
  compile_for(client(), 1).info();
  client().cache().export_to("archive");
  overwrite(path("archive"), page_bytes,
            std::string(read_file("archive").size() - page_bytes, 'x'));
  EXPECT_EQ(error_of([&] { client().cache().import_from("archive"); }).code(),
            ErrorCode::invalid_argument);
  EXPECT_TRUE(compile_for(client(), 1).info().cache_hit);
}

TEST_F(Storage, DamagedMeasurementsAreSetAsideAndWhatCanBeReadIsSaved) {
  record_rows(2000);
  restart();
  const std::string file = read_file(measurements());
  const std::size_t page = file.find(std::string(200, 'x'), file.size() / 2) / page_bytes;
  const std::string damaged =
      overwrite(measurements(), page * page_bytes, std::string(page_bytes, '\0'));
  const std::size_t saved = client().measurements().size();
  EXPECT_LT(saved, 2000U);
  EXPECT_GE(saved, 2000U - page_bytes / 200);
  EXPECT_EQ(client().measurements({{"0", "1999"}}).size(), 2U);
  EXPECT_TRUE(read_file(measurements() + ".damaged-1") == damaged);
  EXPECT_THAT(client().status().notices,
              ElementsAre(HasSubstr(fmt::format("{} rows were saved", saved))));
}

TEST_F(Storage, ASweepSaysThatADatabaseWasSetAside) {
  write("home/measurements.db", std::string(page_bytes, 'x'));
  const Finished swept = kjit({"sweep", project_file("tests/cases/order.toml"), "--backend", "host",
                               "--cache", "warm", "--set", "n=1000"});
  EXPECT_EQ(swept.status, 0);
  EXPECT_THAT(swept.out, HasSubstr("measurements.db.damaged-1"));
}

TEST_F(Storage, DatabasesThatAreDeletedUnderItAreMadeAgain) {
  record_rows(1);
  compile_for(client(), 1).info();
  ASSERT_TRUE(compile_for(client(), 1).info().cache_hit);
  for (const std::string& file : {binaries(), measurements()}) remove_tree(file);
  record_rows(2);
  EXPECT_TRUE(eventually([&] { return !compile_for(client(), 1).info().cache_hit; }));
  restart();
  EXPECT_EQ(client().measurements().size(), 2U);
  EXPECT_TRUE(compile_for(client(), 1).info().cache_hit);
}

TEST_F(Storage, NoUpkeepOfTheCacheTouchesMeasurements) {
  record_rows(10);
  compile_for(client(), 1).info();
  Cache cache = client().cache();
  EXPECT_EQ(cache.prune(0).changed, 1U);
  cache.set_limit(1);
  compile_for(client(), 2).info();
  cache.clear();
  for (const std::string& file : {measurements(), binaries() + "-wal"})
    EXPECT_EQ(error_of([&] { cache.export_to(file); }).code(), ErrorCode::invalid_argument);
  EXPECT_THAT(error_of([&] { client().record({{.key = "odd", .time_us = NAN}}); }).what(),
              HasSubstr("'odd' is not a number"));
  restart();
  EXPECT_EQ(client().measurements().size(), 10U);
}

// KJIT_HOME is a small disk of its own, which only this process and its children see.
class SmallDisk : public Storage {
 protected:
  void SetUp() override {
    make_directories(path("home"));
    mounted_ = ::unshare(CLONE_NEWNS) == 0 &&
               ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
               ::mount("tmpfs", path("home").c_str(), "tmpfs", 0, "size=300m") == 0;
    if (!mounted_) GTEST_SKIP() << "only root can mount a disk";
  }

  void TearDown() override {
    if (!mounted_) return;
    restart();
    const std::string runtime = protocol::Locations::from_environment().runtime_dir;
    ::umount2(path("home").c_str(), MNT_DETACH);
    remove_tree(runtime);
  }

  void fill_up(off_t free_bytes = 0) const {
    const Fd ballast(
        ::open(path("home/ballast").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
    const std::string block(1 << 20, 'x');
    while (::write(ballast.get(), block.data(), block.size()) > 0) {
    }
    ASSERT_EQ(::ftruncate(ballast.get(), ::lseek(ballast.get(), 0, SEEK_END) - free_bytes), 0);
  }

  // The disk is busy until the kernel has closed the files of a process that has just ended.
  void remount(unsigned long flags) const {
    ASSERT_TRUE(eventually([&] {
      return ::mount(nullptr, path("home").c_str(), nullptr, MS_REMOUNT | flags, nullptr) == 0;
    }));
  }

  void store_one_of_each() {
    compile_for(client(), 1).info();
    client().record({{.key = "old", .status = "ok"}, {.key = "changed", .status = "ok"}});
  }

  void store_more_and_expect_one_notice(const std::string& cause) {
    Device device = client().open_device(Backend::host);
    const Kernel kernel = compile_for(client(), 2);
    EXPECT_EQ(run(device, kernel), 2);
    client().record({{.key = "new", .status = "ok", .details = std::string(1 << 20, 'x')},
                     {.key = "changed", .status = "wrong"}});
    EXPECT_THAT(client().status().notices,
                ElementsAre(AllOf(HasSubstr(cause), HasSubstr("keeps what is new in"))));
  }

  void expect_all_after_a_restart() {
    restart();
    for (const int value : {1, 2}) EXPECT_TRUE(compile_for(client(), value).info().cache_hit);
    EXPECT_EQ(client().measurements({.status = "ok"}).size(), 2U);
    EXPECT_EQ(client().measurements({{"changed"}}).at(0).status, "wrong");
    EXPECT_THAT(client().status().notices, IsEmpty());
  }

 private:
  bool mounted_ = false;
};

TEST_F(SmallDisk, ThatFillsUpLosesNothingAndGetsItAllOnceThereIsRoom) {
  store_one_of_each();
  fill_up();
  compile_for(client(), 3).info();  // its worker moves to another disk, which makes a little room
  const std::string scratch = protocol::Locations::from_environment().scratch_dirs[0];
  ASSERT_TRUE(eventually([&] { return list_directory(scratch).empty(); }));
  fill_up();
  store_more_and_expect_one_notice("disk is full");
  expect_all_after_a_restart();
  remove_tree(path("home/ballast"));
  expect_all_after_a_restart();
  remove_tree(protocol::temporary_home(protocol::Locations::from_environment()));
  expect_all_after_a_restart();
}

TEST_F(SmallDisk, ThatIsFullBeforeTheDaemonStartsStillServes) {
  store_one_of_each();
  restart();
  fill_up();
  store_more_and_expect_one_notice("disk is full");
  expect_all_after_a_restart();
}

TEST_F(SmallDisk, ThatIsReadOnlyAndEmptyCostsASweepOneWarning) {
  remount(MS_RDONLY);
  const auto warnings = [&] {
    return nlohmann::json::parse(kjit({"sweep", project_file("tests/cases/order.toml"), "--backend",
                                       "host", "--cache", "warm", "--set", "n=1000", "--json", "-"})
                                     .out)
        .at("warnings")
        .get<std::vector<std::string>>();
  };
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("read-only")));
  EXPECT_THAT(warnings(), IsEmpty());
  EXPECT_EQ(sweep::list_runs(client()).size(), 2U);
  EXPECT_THAT(read_file(client().status().log), HasSubstr("keeps what is new in"));
}

TEST_F(SmallDisk, ThatBecameReadOnlyServesWhatItHasAndExportsThatWithWhatIsNew) {
  store_one_of_each();
  restart();
  remount(MS_RDONLY);
  store_more_and_expect_one_notice("read-only");
  expect_all_after_a_restart();
  const std::size_t entries = client().cache().list(100).size();
  EXPECT_EQ(client().cache().export_to("archive").changed, entries);
  EXPECT_EQ(cache::BinaryStore(path("archive")).totals().entries, entries);
  EXPECT_THAT(error_of([&] { client().cache().clear(); }).what(),
              HasSubstr("cannot write " + binaries()));
  EXPECT_THAT(error_of([&] { client().prune_measurements({.max_bytes = 0}); }).what(),
              HasSubstr("cannot write " + measurements()));
}

// As at the end of a step of an image's build.
TEST_F(SmallDisk, ThatBecameReadOnlyAfterItsDaemonWasKilledServesWhatIsInItsLogs) {
  store_one_of_each();
  ::kill(client().status().pid, SIGKILL);
  ASSERT_TRUE(eventually([&] { return processes().empty(); }));
  ASSERT_TRUE(is_file(measurements() + "-wal"));
  remount(MS_RDONLY);
  restart();
  store_more_and_expect_one_notice("only");
  expect_all_after_a_restart();
}

TEST_F(SmallDisk, ThatIsNearlyFullCanBePruned) {
  record_rows(20'000);
  client().record({{.key = "large", .details = std::string(4 << 20, 'x')}});
  restart();
  fill_up(256 << 10);
  EXPECT_EQ(client().prune_measurements({.max_bytes = 0}).changed, 20'001U);
  EXPECT_LT(Stamp::of(measurements()).size, 64 << 10);
}

TEST_F(Storage, OtherUsersCannotReadTheDatabasesOrTheLogEvenIfTheyOnceCould) {
  for (int round = 0; round < 2; ++round) {
    record_rows(1);
    client().cache().stats();
    for (const std::string& file :
         {measurements(), measurements() + "-wal", binaries(), path("home/kjitd.log")}) {
      EXPECT_EQ(std::filesystem::status(file).permissions(), std::filesystem::perms{0600}) << file;
      std::filesystem::permissions(file, std::filesystem::perms{0644});
    }
    restart();
  }
}

TEST_F(Storage, AFileSizeLimitIsNeverAKernelsFault) {
  for (const char* blocks : {"4", "16", "40"}) {
    const Output swept =
        run_and_capture({{"/bin/sh", "-c", R"(ulimit -f "$0"; exec "$@")", blocks,
                          built_file("kjit"), "sweep", project_file("tests/cases/order.toml"),
                          "--backend", "host", "--cache", "warm", "--set", "n=1000"}});
    EXPECT_THAT(swept.text, ::testing::AnyOf(HasSubstr("File too large"),
                                             HasSubstr("File size limit exceeded")))
        << blocks;
    EXPECT_THAT(swept.text, Not(::testing::ContainsRegex("  (fault|launch_error|compile_error) ")))
        << blocks;
    restart();
  }
}

TEST_F(Storage, TwoHostsThatShareAHomeOnNfsShareItsCacheButNoSocketAndNoWal) {
  write("k.cu", source_for(1).read());
  const std::vector<std::string> compile{"compile",   "k.cu", "--entry", "k",
                                         "--backend", "host", "--json",  "-"};
  ASSERT_EQ(kjit(compile).status, 0);
  restart();
  const auto is_in_wal_mode = [&] { return read_file(binaries()).at(18) == 2; };
  ASSERT_TRUE(is_in_wal_mode());

  set_environment("LD_PRELOAD", built_file("libnfs_disguise.so"));
  set_environment("DISGUISED_FOLDER", path("home"));
  const auto on = [&](const char* host, const std::vector<std::string>& command) {
    set_environment("DISGUISED_HOST", host);
    return nlohmann::json::parse(kjit(command).out);
  };
  std::vector<std::string> sockets;
  for (const char* host : {"first", "second"}) {
    EXPECT_EQ(on(host, compile).at("cache_hit"), true);
    sockets.push_back(on(host, {"daemon", "status", "--json", "-"}).at("socket"));
    EXPECT_THAT(sockets.back(), Not(HasSubstr(path("home"))));
  }
  EXPECT_NE(sockets[0], sockets[1]);
  EXPECT_FALSE(is_in_wal_mode());
  for (const char* host : {"first", "second"}) on(host, {"daemon", "stop", "--json", "-"});
  for (const std::string& socket : sockets) remove_tree(parent_path(socket));

  set_environment("LD_PRELOAD", "");  // as the host that exports the folder sees it
  ASSERT_EQ(kjit(compile).status, 0);
  restart();
  EXPECT_FALSE(is_in_wal_mode());
}

}  // namespace
}  // namespace kjit::test
