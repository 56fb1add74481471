#include "sweep/timing/race.hpp"

#include "tests/support/sandbox.hpp"
#include "tests/support/synthetic_evaluator.hpp"

namespace kjit::test {
namespace {

// The finalists, fastest first.
std::vector<std::size_t> race(SyntheticEvaluator& evaluator) {
  evaluator.screen_all();
  return sweep::fastest_first(run_race(contenders_of(evaluator.outcome), evaluator, 1.12));
}

std::vector<double> ladder(std::size_t count, double step) {
  std::vector<double> times{10};
  while (times.size() < count) times.push_back(times.back() * step);
  return times;
}

TEST(Races, PickWithinAPercentAndSpendTheirSamplesOnContenders) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    SyntheticEvaluator evaluator(ladder(240, 1.009), seed);
    ASSERT_LE(race(evaluator).at(0), 1U) << "seed " << seed;
    ASSERT_EQ(evaluator.samples[100], static_cast<int>(sweep::screening_options().rounds));
    ASSERT_GT(evaluator.samples[0], 30);
  }
}

TEST(Races, ALeaderThatFailsItsRecheckGivesWayToThoseItHadBeaten) {
  SyntheticEvaluator evaluator({1, 1, 1, 20, 10, 30}, 1);
  evaluator.fails_at_launch = {{0, 3}, {1, 3}, {2, 3}};
  EXPECT_EQ(race(evaluator).at(0), 4U);
}

TEST(Races, ADeviceThatSlowsAfterScreeningDoesNotPutEverythingInTheFinal) {
  SyntheticEvaluator evaluator(std::vector<double>(2000, 10), 1);
  evaluator.screen_all();
  std::vector<sweep::Contender> contenders = contenders_of(evaluator.outcome);
  for (sweep::Contender& contender : contenders) contender.median_us /= 2;
  const std::size_t finalists = run_race(contenders, evaluator, 1.12).size();
  EXPECT_GT(finalists, 96U);
  EXPECT_LE(finalists, 2 * 96U);
}

TEST(Races, EachKernelHasItsOwnSearch) {
  SyntheticEvaluator evaluator({1, 90, 2, 80, 3, 70, 4, 60, 5, 50}, 1, 2);
  EXPECT_THAT(race(evaluator), ::testing::IsSupersetOf({0, 9}));
}

}  // namespace
}  // namespace kjit::test
