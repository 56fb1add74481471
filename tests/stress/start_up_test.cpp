#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "base/files.hpp"
#include "tests/support/stress.hpp"

namespace kjit::test {
namespace {

class KillsAtStartUp : public Stress {
 protected:
  // A script that stands in for `program`, and on its first `kills` runs kills `victim` instead.
  std::string saboteur(const std::string& program, const std::string& victim, int kills) const {
    const std::string runs = fmt::format("'{}'", path("runs"));
    std::string script = write(
        "saboteur",
        fmt::format(
            "#!/bin/sh\necho >> {}\n[ $(wc -l < {}) -gt {} ] && exec '{}' \"$@\"\nkill -9 {}\n",
            runs, runs, kills, program, victim));
    EXPECT_EQ(::chmod(script.c_str(), 0700), 0);
    return script;
  }

  // Does `work` while its first `kills` device workers are killed, each stuck loading a driver.
  template <class Work>
  auto with_device_workers_killed(int kills, Work work) {
    make_directories("stuck");
    EXPECT_EQ(::mkfifo("stuck/libcuda.so.1", 0600), 0);
    set_environment("LD_LIBRARY_PATH", path("stuck"));
    client();
    auto result = std::async(std::launch::async, work);
    for (int kill = 1; kill <= kills; ++kill) {
      std::vector<pid_t> workers;
      EXPECT_TRUE(eventually([&] { return !(workers = processes("kjit-device")).empty(); }));
      const pid_t worker = workers.at(0);
      ::kill(worker, SIGSTOP);
      if (kill == kills) ::unlink("stuck/libcuda.so.1");
      ::kill(worker, SIGKILL);
      EXPECT_TRUE(eventually([&] { return !is_running(worker); }));
    }
    return result.get();
  }

  static void expect_blames_the_kill(const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::unavailable);
    EXPECT_THAT(error.what(), HasSubstr("was killed by signal 9"));
  }
};

TEST_F(KillsAtStartUp, ADaemonIsStartedAgain) {
  set_environment("KJIT_DAEMON", saboteur(built_file("kjitd"), "$$", 1));
  EXPECT_TRUE(is_running(client().status().pid));
}

TEST_F(KillsAtStartUp, ADaemonThatDiesTwiceIsAnError) {
  set_environment("KJIT_DAEMON", saboteur(built_file("kjitd"), "$$", 2));
  expect_blames_the_kill(error_of([&] { client(); }));
}

TEST_F(KillsAtStartUp, ADeviceOpensOnItsSecondWorker) {
  Device device = with_device_workers_killed(1, [&] { return client().open_device(); });
  EXPECT_EQ(run(device, compile_for(client(), 7, device.target().backend)), 7);
}

TEST_F(KillsAtStartUp, DevicesAreListedByASecondWorker) {
  const DeviceList list = with_device_workers_killed(1, [&] { return client().devices(); });
  EXPECT_THAT(list.devices, Not(IsEmpty()));
}

TEST_F(KillsAtStartUp, ADeviceWorkerThatDiesTwiceIsAnError) {
  expect_blames_the_kill(
      with_device_workers_killed(2, [&] { return error_of([&] { client().open_device(); }); }));
}

TEST_F(KillsAtStartUp, TheDaemonsOwnKernelsAreCompiledAgain) {
  set_environment("KJIT_CXX", saboteur("c++", "$PPID", 1));
  Device device = client().open_device(Backend::host);
  EXPECT_THAT(device.buffer<int>(2, constant(3)).download(), ElementsAre(3, 3));
}

}  // namespace
}  // namespace kjit::test
