#include <future>
#include <map>

#include "daemon/device/lease.hpp"
#include "daemon/measure/rotation.hpp"
#include "daemon/measure/rounds.hpp"
#include "daemon/server/compile_queue.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

using server::CompileQueue;

constexpr std::uint64_t mb = 1'000'000;
constexpr std::uint64_t plenty = 1'000'000 * mb;

std::shared_ptr<CompileQueue::Item> queued(const char* program, std::size_t max_batch) {
  return std::make_shared<CompileQueue::Item>(
      CompileQueue::Item{cache::Fingerprint::of(program), max_batch});
}

TEST(CompileQueues, VariantsOfOneProgramAreSharedEvenlyAmongTheSlots) {
  CompileQueue queue(4);
  for (int i = 0; i < 40; ++i) queue.push_back(1, queued(i % 2 == 0 ? "even" : "odd", 32));
  for (int slot = 0; slot < 4; ++slot) {
    const CompileQueue::Batch batch = queue.take().value();
    EXPECT_EQ(batch.items.size(), 10U);
    EXPECT_EQ(batch.items.front()->program, batch.items.back()->program);
  }
  EXPECT_FALSE(queue.take());
}

TEST(CompileQueues, AnItemDeepInASweepIsTakenOnceWhenAnotherClientWantsIt) {
  CompileQueue queue(1);
  const auto wanted = queued("wanted", 1);
  for (const auto& item : {queued("a", 1), queued("b", 1), wanted}) queue.push_back(1, item);
  const CompileQueue::Batch running = queue.take().value();
  EXPECT_FALSE(queue.take());
  queue.push_back(2, wanted);
  const CompileQueue::Batch extra = queue.take().value();
  EXPECT_THAT(extra.items, ElementsAre(wanted));
  queue.finish(running);
  queue.finish(extra);
  queue.finish(queue.take().value());
  EXPECT_FALSE(queue.take());
}

TEST(Rotations, ThreeCachesPassBetweenTwoUsesOfACopy) {
  const auto plan = measure::plan_rotation({{0}, {1}, {}}, {21 * mb, 400 * mb}, 150 * mb, plenty);
  EXPECT_EQ(plan[0].copies, 8U);
  EXPECT_EQ(plan[1].copies, 1U);
  EXPECT_EQ(plan[2].copies, 1U);
  for (const measure::Rotation& rotation : plan) EXPECT_EQ(rotation.shortfall, "");
}

TEST(Rotations, ArmsThatShareABufferShareACount) {
  const auto plan =
      measure::plan_rotation({{0, 1}, {1, 2}, {2}}, {100 * mb, 40 * mb, 10 * mb}, 150 * mb, plenty);
  for (const measure::Rotation& rotation : plan) EXPECT_EQ(rotation.copies, 15U);
}

TEST(Rotations, SayWhenTheyFallShort) {
  EXPECT_THAT(measure::plan_rotation({{0}}, {1000}, 150 * mb, plenty)[0].shortfall,
              HasSubstr("too small"));
  const measure::Rotation tight = measure::plan_rotation({{0}}, {10 * mb}, 150 * mb, 35 * mb)[0];
  EXPECT_EQ(tight.copies, 3U);
  EXPECT_THAT(tight.shortfall, HasSubstr("memory allows only 3 copies"));
}

TEST(Rounds, EveryArmTakesEveryPlaceAndKeepsItsOwnSamples) {
  const auto timings = measure::sample_in_rounds(
      3, {.rounds = 300}, [](std::size_t arm) { return 10.0 + static_cast<double>(arm); },
      [] { return device::Clocks(); });
  for (std::size_t arm = 0; arm < 3; ++arm) {
    EXPECT_EQ(timings[arm].median_us, 10.0 + static_cast<double>(arm));
    for (const std::uint32_t place : {0, 1, 2}) {
      EXPECT_GT(std::count(timings[arm].places.begin(), timings[arm].places.end(), place), 70);
    }
  }
}

TEST(Rounds, AThrottledRoundIsTakenAgainButSteadyThrottlingIsKept) {
  int round = 0;
  const auto dips = [&] { return round == 2 || round == 3; };
  const Timing dipped = measure::sample_in_rounds(
      1, {.rounds = 6}, [&](std::size_t) { return ++round, dips() ? 20.0 : 10.0; },
      [&] {
        return device::Clocks{dips() ? 1000U : 2000U, 3000, dips()};
      })[0];
  EXPECT_EQ(dipped.samples_us, std::vector(6, 10.0));
  EXPECT_EQ(dipped.conditions.retaken_rounds, 2U);
  EXPECT_EQ(dipped.conditions.min_clock_mhz, 2000U);

  const Timing capped = measure::sample_in_rounds(
      1, {.rounds = 6}, [](std::size_t) { return 1.0; },
      [] {
        return device::Clocks{1500, 3000, true};
      })[0];
  EXPECT_EQ(capped.conditions.retaken_rounds, 0U);
  EXPECT_EQ(capped.conditions.throttled_rounds, 6U);
}

TEST(Rounds, GivingUpOnAnArmTakesTwoSlowSightings) {
  const std::vector<std::vector<double>> samples{
      {50, 50, 50}, {50, 50, 50}, {50, 10, 50}, {10, 50, 50}};
  std::vector<std::size_t> taken(samples.size());
  const auto timings = measure::sample_in_rounds(
      samples.size(), {.rounds = 3, .give_up_us = 20},
      [&](std::size_t arm) { return samples[arm].at(taken[arm]++); },
      [] { return device::Clocks(); }, {50, 10, 10, 50});
  EXPECT_THAT(taken, ElementsAre(1, 2, 3, 3));
  EXPECT_EQ(timings[0].median_us, 50);
}

using Leases = Sandbox;

TEST_F(Leases, TimingWaitsForLaunchesAndLaterLaunchesWaitForIt) {
  using Mode = device::Lease::Mode;
  device::Lease early(path("lease"));
  device::Lease timing(path("lease"));
  device::Lease late(path("lease"));
  const auto is_waiting = [](const std::future<void>& waiter) {
    return waiter.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout;
  };
  early.acquire(Mode::shared);
  std::future<void> timer =
      std::async(std::launch::async, [&] { timing.acquire(Mode::exclusive); });
  EXPECT_TRUE(eventually([&] { return early.is_wanted(); }));
  const std::future<void> launcher =
      std::async(std::launch::async, [&] { late.acquire(Mode::shared); });
  EXPECT_TRUE(is_waiting(timer));
  early.release();
  timer.get();
  EXPECT_TRUE(is_waiting(launcher));
  timing.release();
}

}  // namespace
}  // namespace kjit::test
