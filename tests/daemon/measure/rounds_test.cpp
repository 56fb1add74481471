#include "daemon/measure/rounds.hpp"

#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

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

}  // namespace
}  // namespace kjit::test
