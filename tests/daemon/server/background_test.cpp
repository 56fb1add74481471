#include <gmock/gmock.h>

#include <boost/asio/executor_work_guard.hpp>
#include <future>
#include <thread>

#include "daemon/server/async.hpp"

namespace kjit::test {
namespace {

class BackgroundJobs : public testing::Test {
 protected:
  void TearDown() override { background.finish(); }

  // Runs `job`, with `meanwhile` done once it has been handed in.
  bool runs_on_the_loop(
      const std::function<void()>& job, const std::function<void()>& meanwhile = [] {}) {
    std::thread::id ran_on;
    auto traced = [&] {
      job();
      return ran_on = std::this_thread::get_id();
    };
    const auto ask = [&]() -> server::Task<> { co_await background.run(traced, speed); };
    bool done = false;
    server::start(loop, ask(), [&] { done = true; });
    loop.poll();
    meanwhile();
    while (!done) loop.run_one();
    return ran_on == std::this_thread::get_id();
  }

  // On a busy machine even an empty job may be slow.
  bool comes_to_run_on_the_loop() {
    for (int i = 0; i < 1000; ++i) {
      if (runs_on_the_loop([] {}) && speed.is_quick()) return true;
    }
    return false;
  }

  server::asio::io_context loop;
  server::asio::executor_work_guard<server::asio::io_context::executor_type> awake{
      loop.get_executor()};
  server::BackgroundThread background{loop};
  server::SpeedTracker speed;
};

TEST_F(BackgroundJobs, StayOnTheLoopOnlyWhileTheyAreQuick) {
  const auto slow = [] { std::this_thread::sleep_for(std::chrono::milliseconds(1)); };
  EXPECT_FALSE(runs_on_the_loop([] {}));
  ASSERT_TRUE(comes_to_run_on_the_loop());
  runs_on_the_loop(slow);
  EXPECT_FALSE(runs_on_the_loop(slow));
  EXPECT_FALSE(runs_on_the_loop([] {}));
}

TEST_F(BackgroundJobs, NeverOvertakeOneThatWasPosted) {
  ASSERT_TRUE(comes_to_run_on_the_loop());
  std::promise<void> release;
  std::vector<std::string> order;
  background.post([&, released = release.get_future()] {
    released.wait();
    order.emplace_back("posted");
  });
  EXPECT_FALSE(
      runs_on_the_loop([&] { order.emplace_back("quick"); }, [&] { release.set_value(); }));
  EXPECT_THAT(order, testing::ElementsAre("posted", "quick"));
  EXPECT_TRUE(comes_to_run_on_the_loop());
}

}  // namespace
}  // namespace kjit::test
