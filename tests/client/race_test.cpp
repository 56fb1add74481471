#include "client/sweep/race.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "base/quantile.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

// Samples with 0.5% of noise, a drift of up to 5% from round to round, and one in twenty an
// outlier.
class SyntheticTrack final : public sweep::Track {
 public:
  SyntheticTrack(std::vector<double> true_us, unsigned seed)
      : true_us_(std::move(true_us)), random_(seed) {}

  std::optional<std::vector<Timing>> time(const std::vector<std::size_t>& ids,
                                          const TimeOptions& options) override {
    std::vector<Timing> timings(ids.size());
    for (std::uint32_t round = 0; round < options.rounds; ++round) {
      const double drift = 1 + 0.025 * (1 + std::sin(phase_ += 0.1));
      for (std::size_t i = 0; i < ids.size(); ++i) {
        const double outlier =
            random_() % 20 == 0 ? 1 + std::exponential_distribution(2.0)(random_) : 1;
        timings[i].samples_us.push_back(true_us_[ids[i]] * drift * outlier *
                                        std::lognormal_distribution(0.0, 0.005)(random_));
        ++samples[ids[i]];
      }
    }
    for (Timing& timing : timings) timing.median_us = median(timing.samples_us);
    return timings;
  }

  bool recheck(std::size_t id) override {
    if (flawed.contains(id)) caught_.insert(id);
    return is_sound(id);
  }

  bool is_sound(std::size_t id) const override { return !caught_.contains(id); }

  // The finalists, fastest first. With `kernels`, entrants take turns in belonging to them.
  std::vector<std::size_t> race(std::size_t kernels = 1) {
    std::vector<sweep::Entrant> entrants;
    for (std::size_t id = 0; id < true_us_.size(); ++id) {
      const Timing screened = time({id}, sweep::screening_options()).value()[0];
      entrants.push_back({id, id % kernels, quantile(screened.samples_us, 0), screened.median_us});
    }
    return sweep::fastest_first(sweep::run_race(entrants, *this, 1.12));
  }

  // Whether the last of these is called slower than the first, or the first than the last.
  bool tells_apart() {
    const double margin = sweep::margin_from(sweep::measure_noise(0, *this).value());
    const std::vector<Timing> both = time({0, 1}, sweep::final_options()).value();
    const auto slower = [&](std::size_t a, std::size_t b) {
      return is_slower(
          sweep::estimate_ratio(both[a].samples_us, both[b].samples_us, sweep::pairwise_alpha(2)),
          margin);
    };
    return slower(0, 1) || slower(1, 0);
  }

  std::map<std::size_t, int> samples;
  std::set<std::size_t> flawed;

 private:
  std::vector<double> true_us_;
  std::mt19937_64 random_;
  double phase_ = 0;
  std::set<std::size_t> caught_;
};

int told_apart_in_a_thousand(double ratio) {
  int count = 0;
  for (unsigned seed = 0; seed < 1000; ++seed)
    count += static_cast<int>(SyntheticTrack({10, 10 * ratio}, seed).tells_apart());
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
        SyntheticTrack({11, 10}, seed).time({0, 1}, sweep::final_options()).value();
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
        SyntheticTrack({10}, seed).time(ids, sweep::final_options()).value();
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

std::vector<double> ladder(std::size_t count, double step) {
  std::vector<double> times{10};
  while (times.size() < count) times.push_back(times.back() * step);
  return times;
}

TEST(Races, PickWithinAPercentAndSpendTheirSamplesOnContenders) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    SyntheticTrack track(ladder(240, 1.009), seed);
    ASSERT_LE(track.race().at(0), 1U) << "seed " << seed;
    ASSERT_EQ(track.samples[100], static_cast<int>(sweep::screening_options().rounds));
    ASSERT_GT(track.samples[0], 30);
  }
}

TEST(Races, ALeaderThatFailsItsRecheckGivesWayToThoseItHadBeaten) {
  SyntheticTrack track({1, 1, 1, 20, 10, 30}, 1);
  track.flawed = {0, 1, 2};
  EXPECT_EQ(track.race().at(0), 4U);
}

TEST(Races, EachKernelHasItsOwnSearch) {
  EXPECT_THAT(SyntheticTrack({1, 90, 2, 80, 3, 70, 4, 60, 5, 50}, 1).race(2),
              ::testing::IsSupersetOf({0, 9}));
}

}  // namespace
}  // namespace kjit::test
