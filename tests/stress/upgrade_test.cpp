#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>
#include <future>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "cache/binary_store.hpp"
#include "cache/manifest.hpp"
#include "cache/schemas.hpp"
#include "kjit/sweep/history.hpp"
#include "protocol/endpoint.hpp"
#include "sweep/results/results_json.hpp"
#include "tests/support/stress.hpp"

namespace kjit::test {
namespace {

// Once for each folder in tests/releases.
class Releases : public Stress, public ::testing::WithParamInterface<std::string> {
 protected:
  static std::string file(const std::string& name) {
    return project_file(fmt::format("tests/releases/{}/{}", GetParam(), name));
  }

  // A copy, and the number of rows that it had before kjit opened it.
  std::size_t install(const std::string& name, const cache::Schema& schema,
                      const char* count) const {
    write("home/" + name, read_file(file(name)));
    return cache::Database(write(name, read_file(file(name))), schema,
                           cache::Database::Access::read_only)
        .scalar(count);
  }

  // Whether all that `old` holds is in `now`.
  static void expect_kept(const nlohmann::json& old, const std::string& now) {
    for (const auto& change : nlohmann::json::diff(old, nlohmann::json::parse(now)))
      EXPECT_EQ(change.at("op"), "add") << change;
  }
};

TEST_P(Releases, BinariesOpenWhole) {
  const std::size_t entries =
      install("binaries.db", cache::binaries_schema, "SELECT count(*) FROM entries");
  ASSERT_GT(entries, 0U);
  const CacheChange verified = client().cache().verify();
  EXPECT_EQ(verified.examined, entries);
  EXPECT_EQ(verified.damaged, 0U);
  cache::BinaryStore store(path("home/binaries.db"));
  for (const cache::ListedEntry& listed : store.list(entries)) {
    const cache::Entry entry = store.find(listed.fingerprint).value();
    const auto compiled =
        protocol::expect<protocol::Compiled>(protocol::decode(entry.metadata).message);
    EXPECT_EQ(compiled.info.fingerprint, listed.fingerprint.hex());
    EXPECT_THAT(store.blob(entry.binary).value(), HasSubstr(compiled.info.lowered_name));
    const std::string manifest = store.blob(entry.manifest).value();
    EXPECT_EQ(cache::Manifest::parse(manifest).serialize(), manifest);
  }
}

TEST_P(Releases, MeasurementsOpenWhole) {
  const std::size_t rows =
      install("measurements.db", cache::measurements_schema, "SELECT count(*) FROM measurements");
  std::size_t found = 0;
  for (const Measurement& row : client().measurements()) {
    ++found;
    expect_kept(nlohmann::json::parse(row.details),
                row.status == "verdict" ? to_json(sweep::problem_from_json(row.details))
                                        : to_json(sweep::result_from_json(row.details)));
  }
  for (const char* status : {"kjit:best", "kjit:run", "kjit:results"})
    found += client().measurements({.status = status}).size();
  EXPECT_EQ(found, rows);
  const sweep::StoredRun stored = sweep::list_runs(client(), "").at(0);
  EXPECT_TRUE(sweep::load_run(client(), stored.id).problems.at(0).best.has_value());
}

TEST_P(Releases, ResultsOpenWhole) {
  expect_kept(nlohmann::json::parse(read_file(file("results.json"))),
              to_json(sweep::read_results(file("results.json"))));
  EXPECT_EQ(kjit({"report", file("results.json"), "-o", "report.html"}).status, 0);
  EXPECT_EQ(kjit({"export", file("results.json"), "-o", "policy.hpp", "--force"}).status, 0);
}

TEST_P(Releases, TheSchemaHasOnlyGrown) {
  const Output conforms = run_and_capture(
      {{find_program("flatc"), "--conform", file("kjit.fbs"), project_file("protocol/kjit.fbs")}});
  EXPECT_EQ(conforms.status, 0) << conforms.text;
}

// The frames are a Hello, a Compile of `k`, a RecordMeasurements and a GetStatus.
TEST_P(Releases, ItsClientsRequestsAreServed) {
  client();
  protocol::Channel channel(protocol::connect_to(protocol::Locations::from_environment()));
  channel.send(read_file(file("requests.bin")));
  std::map<std::uint64_t, std::optional<protocol::Message>> replies;
  while (replies.size() < 4) {
    const protocol::Envelope reply = channel.receive().value();
    replies[reply.id] = reply.message;
  }
  EXPECT_EQ(protocol::expect<protocol::Welcome>(replies[1]).version, 1U);
  EXPECT_EQ(protocol::expect<protocol::Compiled>(replies[2]).info.lowered_name, "_Z1kILi3EEvPi");
  EXPECT_EQ(client().measurements({{"key"}}).at(0).time_us, 2.5);
  EXPECT_EQ(protocol::expect<DaemonStatus>(replies[4]).pid, client().status().pid);
}

std::vector<std::string> releases() {
  std::vector<std::string> names;
  for (const std::string& entry : list_directory(project_file("tests/releases"))) {
    if (is_directory(entry)) names.push_back(file_name(entry));
  }
  return names;
}

INSTANTIATE_TEST_SUITE_P(Each, Releases, ::testing::ValuesIn(releases()),
                         [](const auto& release) { return replace_all(release.param, ".", "_"); });

class Upgrades : public Stress {
 protected:
  // A daemon of revision 0, for one client. It returns the requests that it got after the Hello.
  static std::future<std::vector<protocol::Message>> pose_as_older_daemon(bool can_retire) {
    const auto locations = protocol::Locations::from_environment();
    protocol::make_private_directory(locations.runtime_dir);
    return std::async(std::launch::async, [=, listener = protocol::listen_on(locations)]() mutable {
      protocol::Channel channel{Fd(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC))};
      listener.reset();
      channel.send(channel.receive().value().id, protocol::Welcome{});
      std::vector<protocol::Message> requests;
      while (const std::optional<protocol::Envelope> request = channel.receive()) {
        if (!std::holds_alternative<protocol::Retire>(
                requests.emplace_back(request->message.value()))) {
          channel.send(request->id, DaemonStatus{.version = "older"});
        } else if (can_retire) {
          channel.send(request->id, protocol::Done{});
        } else {
          channel.send(request->id, protocol::Failure{ErrorCode::version_mismatch});
        }
      }
      return requests;
    });
  }
};

TEST_F(Upgrades, NewerDatabasesAreRefusedUntouched) {
  client().record({{.key = "key"}});
  compile_for(client(), 1).info();
  restart();
  std::map<std::string, std::string> files;
  for (const auto& [name, schema] : {std::pair{"home/binaries.db", cache::binaries_schema},
                                     {"home/measurements.db", cache::measurements_schema}}) {
    cache::Database(name, schema).execute("PRAGMA user_version = 99");
    files[name] = read_file(name);
  }
  EXPECT_THAT(compile_for(client(), 1).info().warning, HasSubstr("format 99, from a newer kjit"));
  EXPECT_THAT(error_of([&] { client().record({{.key = "key"}}); }).what(), HasSubstr("format 99"));
  restart();
  for (const auto& [name, contents] : files) EXPECT_TRUE(read_file(name) == contents) << name;
}

TEST_F(Upgrades, AClientHasAnOlderDaemonMakeWay) {
  auto older = pose_as_older_daemon(true);
  EXPECT_EQ(client().status().version, KJIT_VERSION);
  EXPECT_THAT(older.get(), ElementsAre(::testing::VariantWith<protocol::Retire>(::testing::_)));
}

TEST_F(Upgrades, AClientWorksWithAnOlderDaemonThatCannotMakeWay) {
  auto older = pose_as_older_daemon(false);
  EXPECT_EQ(Client().status().version, "older");
  EXPECT_EQ(older.get().size(), 2U);
}

TEST_F(Upgrades, AClientLeavesAnOlderDaemonBeWhereItHasNoNewerOneToStart) {
  set_environment("KJIT_DAEMON", find_program("false"));
  auto older = pose_as_older_daemon(true);
  EXPECT_EQ(Client().status().version, "older");
  EXPECT_EQ(older.get().size(), 1U);
}

TEST_F(Upgrades, AnOlderDaemonThatStaysGetsNoQueryAndALaterCallFindsItsSuccessor) {
  auto older = pose_as_older_daemon(false);
  Client patient;
  const Error error = error_of([&] { patient.measurements({.status = "ok"}); });
  EXPECT_EQ(error.code(), ErrorCode::version_mismatch);
  EXPECT_THAT(error.what(), HasSubstr("kjit daemon stop"));
  EXPECT_THAT(older.get(), ElementsAre(::testing::VariantWith<protocol::Retire>(::testing::_)));
  EXPECT_THAT(patient.measurements({.status = "ok"}), IsEmpty());
}

TEST_F(Upgrades, AnOlderDaemonThatIsFoundRunningGetsNothingToCompile) {
  auto older = pose_as_older_daemon(true);
  Client found = Client::connect_if_running().value();
  EXPECT_EQ(error_of([&] { compile_for(found, 1); }).code(), ErrorCode::version_mismatch);
  EXPECT_THAT(older.get(), IsEmpty());
}

TEST_F(Upgrades, ARetiredDaemonServesItsClientsToTheEndBesideItsSuccessor) {
  pid_t older = 0;
  {
    Client early;
    older = early.status().pid;
    Device device = early.open_device(Backend::host);
    const Buffer<int> uploaded = device.buffer<int>(1);
    uploaded.upload({42});
    protocol::Channel channel = raw_client();
    channel.send(2, protocol::Retire{});
    protocol::expect<protocol::Done>(channel.receive().value().message);

    Client late;
    EXPECT_NE(late.status().pid, older);
    EXPECT_EQ(run(device, compile_for(early, 5)), 5);
    EXPECT_TRUE(compile_for(late, 5).info().cache_hit);
    EXPECT_EQ(uploaded.download().at(0), 42);
    EXPECT_EQ(early.status().pid, older);
  }
  const pid_t newer = Client().status().pid;
  client().stop_daemon();  // the sandbox's client is the last of the older one's
  EXPECT_TRUE(eventually([&] { return !is_running(older); }));
  EXPECT_EQ(Client().status().pid, newer);
}

TEST_F(Upgrades, ADaemonWhoseProgramIsReplacedMakesWayAndExitsAfterItsLastClient) {
  std::filesystem::copy_file(built_file("kjitd"), "kjitd");
  set_environment("KJIT_DAEMON", path("kjitd"));
  std::optional<Client> early(std::in_place);
  const pid_t older = early->status().pid;
  std::filesystem::copy_file("kjitd", "next");
  std::filesystem::rename("next", "kjitd");
  EXPECT_TRUE(eventually([&] { return Client().status().pid != older; }));
  EXPECT_FALSE(compile_for(*early, 1).binary().empty());
  EXPECT_EQ(early->status().pid, older);
  early.reset();
  EXPECT_TRUE(eventually([&] { return !is_running(older); }));
}

TEST_F(Upgrades, ADaemonWhoseSocketIsRemovedMakesWay) {
  const DaemonStatus first = client().status();
  remove_tree(first.socket);
  EXPECT_NE(Client().status().pid, first.pid);
  client().stop_daemon();
}

using Surroundings = Stress;

TEST_F(Surroundings, EachClientsWorkingFolderAnchorsItsPaths) {
  std::vector<Client> clients;
  for (const char* value : {"1", "2"}) {
    write(fmt::format("{}/include/value.h", value), fmt::format("#define VALUE {}", value));
    ASSERT_EQ(::chdir(path(value).c_str()), 0);
    clients.emplace_back();
  }
  const Source source =
      Source::text("#include <value.h>\n__global__ void k(int* y) { *y = VALUE; }");
  Device device = client().open_device(Backend::host);
  for (int i = 0; i < 6; ++i) {
    EXPECT_EQ(run(device, clients[i % 2].compile(source, "k", device.target(),
                                                 {.include_dirs = {"include"}})),
              1 + i % 2);
  }
}

TEST_F(Surroundings, WorkersSeeTheirClientsDevicesAndNeverTheDaemons) {
  set_environment("CUDA_VISIBLE_DEVICES", "3");
  start_daemon({});
  for (const std::string visible : {"5", ""}) {
    set_environment("CUDA_VISIBLE_DEVICES", visible);
    const std::vector<pid_t> earlier = processes("kjit-device");
    const Device device = Client().open_device(Backend::host);
    std::vector<std::string> seen;
    for (const pid_t worker : processes("kjit-device")) {
      if (std::ranges::count(earlier, worker) == 0)
        seen.push_back(read_file(fmt::format("/proc/{}/environ", worker)));
    }
    EXPECT_THAT(seen, ::testing::Contains(visible.empty() ? ::testing::Matcher<std::string>(Not(
                                                                HasSubstr("CUDA_VISIBLE_DEVICES")))
                                                          : HasSubstr("CUDA_VISIBLE_DEVICES=5")));
  }
}

using GpuSurroundings = Stress;

TEST_F(GpuSurroundings, AClientThatHidesTheGpuGetsNoneWhileAnotherUsesIt) {
  require_device(Backend::cuda);
  if (IsSkipped()) return;
  Device gpu = client().open_device(Backend::cuda);
  set_environment("CUDA_VISIBLE_DEVICES", "-1");
  EXPECT_EQ(Client().open_device().info().backend, Backend::host);
  EXPECT_EQ(run(gpu, client().compile(source_for(4), "k", gpu.target())), 4);
}

}  // namespace
}  // namespace kjit::test
