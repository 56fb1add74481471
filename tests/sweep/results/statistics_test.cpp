#include "sweep/results/statistics.hpp"

#include <algorithm>

#include "sweep/results/ties.hpp"
#include "sweep/timing/race.hpp"
#include "tests/support/sandbox.hpp"
#include "tests/support/synthetic_evaluator.hpp"

namespace kjit::test {
namespace {

bool tells_apart(SyntheticEvaluator evaluator) {
  const sweep::TieRule rule(2, sweep::measure_noise(0, evaluator).value());
  const std::vector<Timing> both = evaluator.time({0, 1}, sweep::final_options()).value();
  return !rule.are_tied(both[0], both[1]);
}

int told_apart_in_a_thousand(double ratio) {
  int count = 0;
  for (unsigned seed = 0; seed < 1000; ++seed)
    count += static_cast<int>(tells_apart({{10, 10 * ratio}, seed}));
  return count;
}

TEST(Statistics, IdenticalArmsAreSeldomCalledDifferent) {
  EXPECT_LE(told_apart_in_a_thousand(1), 10);
}

TEST(Statistics, TwoPercentIsFoundThroughDriftAndOutliers) {
  EXPECT_GE(told_apart_in_a_thousand(1.02), 950);
}

TEST(Statistics, IntervalsCoverTheTruthAsOftenAsTheyClaim) {
  int ratio_misses = 0;
  int median_misses = 0;
  std::mt19937 random(1);
  for (unsigned seed = 0; seed < 2000; ++seed) {
    const std::vector<Timing> both =
        SyntheticEvaluator({11, 10}, seed).time({0, 1}, sweep::final_options()).value();
    const sweep::Estimate ratio =
        sweep::estimate_ratio(both[0].samples_us, both[1].samples_us, 0.05);
    ratio_misses += static_cast<int>(ratio.low > 1.1 || ratio.high < 1.1);
    std::vector<double> skewed(24);
    for (double& sample : skewed) sample = std::lognormal_distribution(0.0, 1.0)(random);
    const sweep::Estimate middle = sweep::estimate_median(skewed, 0.05);
    median_misses += static_cast<int>(middle.low > 1 || middle.high < 1);
  }
  EXPECT_NEAR(ratio_misses, 100, 40);
  EXPECT_NEAR(median_misses, 45, 25);  // the order statistics give 2.3% at this size
}

TEST(Statistics, ChoosingTheWinnerAmongEqualsDoesNotMakeLosers) {
  int runs_with_a_loser = 0;
  std::vector<std::size_t> ids(20);
  for (unsigned seed = 0; seed < 300; ++seed) {
    const std::vector<Timing> all =
        SyntheticEvaluator({10}, seed).time(ids, sweep::final_options()).value();
    const Timing& best = *std::min_element(
        all.begin(), all.end(),
        [](const Timing& a, const Timing& b) { return a.median_us < b.median_us; });
    runs_with_a_loser +=
        static_cast<int>(std::any_of(all.begin(), all.end(), [&](const Timing& other) {
          return is_slower(sweep::estimate_ratio(other.samples_us, best.samples_us,
                                                 sweep::pairwise_alpha(all.size())),
                           0);
        }));
  }
  EXPECT_LE(runs_with_a_loser, 6);
}

}  // namespace

}  // namespace kjit::test
