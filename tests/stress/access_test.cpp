#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "cache/binary_store.hpp"
#include "cache/manifest.hpp"
#include "protocol/endpoint.hpp"
#include "tests/support/stress.hpp"

namespace kjit::test {
namespace {

using Access = Stress;

constexpr uid_t nobody = 65534;

class OtherUsers : public Stress {
 protected:
  void SetUp() override {
    if (::geteuid() != 0) GTEST_SKIP() << "only root can be another user";
  }

  // Opens the folders, so that the checks of the peer are all that is left.
  void open_the_way_to(std::string at) const {
    for (; at != parent_path(path("")); at = parent_path(at)) ::chmod(at.c_str(), 0777);
    ::chmod(path("").c_str(), 0777);
  }

  template <class Work>
  static auto as_nobody(Work work) {
    EXPECT_EQ(::seteuid(nobody), 0);
    auto result = work();
    EXPECT_EQ(::seteuid(0), 0);
    return result;
  }
};

TEST_F(OtherUsers, AreRefusedByTheDaemon) {
  const DaemonStatus status = client().status();
  open_the_way_to(status.socket);
  ASSERT_EQ(::chown(parent_path(status.socket).c_str(), nobody, 0), 0);
  const Error error = as_nobody([] { return error_of([] { Client::connect_if_running(); }); });
  ASSERT_EQ(::chown(parent_path(status.socket).c_str(), 0, 0), 0);
  EXPECT_THAT(error.what(),
              AllOf(HasSubstr("the daemon at"), HasSubstr("belongs to another user")));
  EXPECT_TRUE(eventually(
      [&] { return contains(read_file(status.log), "refused a client of another user"); }));
}

TEST_F(OtherUsers, CannotPoseAsTheDaemon) {
  const auto locations = protocol::Locations::from_environment();
  make_directories(locations.runtime_dir);
  open_the_way_to(locations.runtime_dir);
  const Fd impostor = as_nobody([&] { return protocol::listen_on(locations); });
  EXPECT_THAT(error_of([] { Client(); }).what(), HasSubstr("belongs to another user"));
  EXPECT_EQ(read_all(Fd(::accept(impostor.get(), nullptr, nullptr))), "");
}

// As when root warms an image's cache, and a folder of root's is on its PATH.
TEST_F(OtherUsers, HitThoughTheyMayNotEnterAFolderInWhichNothingWasFound) {
  make_directories("private");
  open_the_way_to(path(""));
  const cache::Manifest manifest({{path("private/gcc"), {}}}, {}, false);
  cache::FileObserver observer;
  EXPECT_EQ(as_nobody([&] { return manifest.first_change({}, observer); }), std::nullopt);
  std::filesystem::create_symlink("/dev/null", "private/gcc");
  EXPECT_NE(manifest.first_change({}, observer), std::nullopt);
}

TEST_F(OtherUsers, AreToldThatTheyMayNotReadADatabase) {
  client().cache().stats();
  open_the_way_to(path("home"));
  const auto open = [&] { return cache::BinaryStore(path("home/binaries.db")).totals(); };
  EXPECT_THAT(as_nobody([&] { return error_of(open); }).what(), HasSubstr("may not even read it"));
}

TEST_F(OtherUsers, FoldersAreRefusedByBothEnds) {
  const std::string folder = protocol::Locations::from_environment().runtime_dir;
  make_directories(folder);
  ASSERT_EQ(::chown(folder.c_str(), nobody, 0), 0);
  const auto refusal = HasSubstr(folder + " is a link or belongs to another user");
  EXPECT_THAT(error_of([] { Client(); }).what(), refusal);
  EXPECT_THAT(run_and_capture({{built_file("kjitd"), "--detach"}}).text, refusal);
  EXPECT_THAT(list_directory(folder), IsEmpty());
  remove_tree(folder);
}

TEST_F(Access, HandlesMeanNothingOnAnotherConnection) {
  const auto open = [&] {
    protocol::Channel daemon = raw_client();
    daemon.send(2, protocol::OpenDevice{Backend::host});
    daemon.receive();
    return protocol::Channel(daemon.take_descriptor());
  };
  const auto ask = [](protocol::Channel& device, const protocol::Message& request) {
    device.send(1, request);
    return device.receive().value().message;
  };
  const Kernel kernel = compile_for(client(), 1);
  protocol::Channel owner = open();
  protocol::Channel other = open();
  ask(owner, protocol::Allocate{7, {"x", ElementType::u8, 4, BufferRole::in, constant(65)}});
  ask(owner, protocol::LoadKernel{8, kernel.info(), kernel.binary()});
  for (const protocol::Message& request :
       std::vector<protocol::Message>{protocol::Download{7, 0, 4}, protocol::Upload{7, 0, "B"},
                                      protocol::Run{{{{8}}}, true}}) {
    EXPECT_THAT(error_of([&] { protocol::expect<protocol::Done>(ask(other, request)); }).what(),
                HasSubstr("this device has no"));
  }
  ask(other, protocol::Release{7});
  EXPECT_EQ(protocol::expect<protocol::Data>(ask(owner, protocol::Download{7, 0, 4})).bytes,
            "AAAA");
}

TEST_F(Access, TextThatAShellOrSqlWouldObeyIsOnlyText) {
  const std::string text =
      "'; DROP TABLE entries; DROP TABLE measurements; -- $(touch ran) `touch ran`";
  write(text + "/h.h", "#define ONE 1");
  const Source source =
      Source::text("#include <h.h>\n__global__ void k(int* y) { *y = ONE; }", text);
  const CompileOptions options{.include_dirs = {text}, .explain = true};
  EXPECT_EQ(client().compile(source, "k", {Backend::host}, options).outcome().log, "");
  const std::string touch = "; touch " + path("ran");
  EXPECT_THAT(
      client().compile(source, "k", {Backend::host}, {.flags = {"-O2" + touch}}).outcome().log,
      HasSubstr("error"));
  client().record({{text, text, text, text, text, text, text}});
  EXPECT_EQ(client().measurements({.job = text, .status = text}).at(0).params, text);
  EXPECT_THAT(client().measurements({.job = "' OR ''='"}), IsEmpty());
  EXPECT_EQ(client().cache().export_to(text + ".db").changed, 1U);
  EXPECT_EQ(client().cache().list().at(0).source, path(text));
  for (const std::string& folder : scratch_folders()) EXPECT_FALSE(is_file(folder + "/ran"));
  EXPECT_FALSE(is_file("ran"));
}

}  // namespace
}  // namespace kjit::test
