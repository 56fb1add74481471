#include "sweep/export/untuned_loss.hpp"

#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

struct TimedPoint {
  std::int64_t m;
  double small_tile_us;
  double large_tile_us;
};

std::string untuned_loss_of(const std::vector<TimedPoint>& points,
                            std::vector<sweep::Range> ranges) {
  sweep::SweepResult sweep;
  sweep.ranges = std::move(ranges);
  for (const auto& [m, small_tile_us, large_tile_us] : points) {
    sweep::ProblemResult& problem = sweep.problems.emplace_back();
    problem.values = {{"M", {m}}};
    for (const double time_us : {small_tile_us, large_tile_us}) {
      sweep::Result& result = problem.results.emplace_back();
      result.params = {{"TILE", {std::ssize(problem.results)}}};
      result.timing.emplace().median_us = time_us;
    }
    problem.best = small_tile_us < large_tile_us ? 0 : 1;
  }
  return sweep::describe_untuned_loss(sweep, "");
}

TEST(UntunedLoss, AJumpBetweenAdjacentPointsOfARangeCostsNothing) {
  const std::vector<TimedPoint> points{{33, 10, 15}, {64, 10, 15}, {65, 20, 16}, {128, 20, 16}};
  EXPECT_THAT(untuned_loss_of(points, {{"M", 33, 128}}),
              HasSubstr("0.0% in the mean and 0.0% at worst, judging by 4"));
  EXPECT_THAT(untuned_loss_of(points, {}), HasSubstr("18.8% in the mean and 50.0% at worst"));
}

TEST(UntunedLoss, EachGapOfARangeCountsByItsValues) {
  // The first gap has two values, which lose 10% and 25%. The second has eight, which lose nothing.
  EXPECT_THAT(untuned_loss_of({{1, 10, 11}, {4, 15, 12}, {13, 15, 12}}, {{"M", 1, 13}}),
              HasSubstr("3.5% in the mean and 25.0% at worst"));
}

}  // namespace
}  // namespace kjit::test
