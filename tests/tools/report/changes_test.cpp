#include "tools/report/changes.hpp"

#include "tests/support/reported.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test::reported {
namespace {

using Kind = report::Change::Kind;

Kind change_from_100_us(double time_us, double threshold, double noise = 1) {
  sweep::SweepResult after = run({problem(8, {timed(1, time_us)})});
  after.problems[0].noise = {noise, noise, noise};
  return report::compare_runs(run({problem(8, {timed(1, 100)})}), after, threshold).all.at(0).kind;
}

TEST(RunChanges, TheGapBetweenIntervalsMustExceedTheThresholdAndTheNoise) {
  EXPECT_EQ(change_from_100_us(107, 0.05), Kind::same);
  EXPECT_EQ(change_from_100_us(108, 0.05), Kind::slower);
  EXPECT_EQ(change_from_100_us(93, 0.05), Kind::faster);
  EXPECT_EQ(change_from_100_us(108, 0.05, 0.9), Kind::same);
}

TEST(RunChanges, LosingAWinnerIsARegressionAndLosingAProblemIsNot) {
  const sweep::SweepResult before = run({problem(8, {timed(1, 10)}), problem(9, {timed(1, 10)})});
  const report::Changes moved = report::compare_runs(
      before, run({problem(8, {timed(2, 10)}), problem(7, {timed(1, 10)})}), 0);
  EXPECT_FALSE(moved.has_regression());
  EXPECT_THAT(render_changes(moved, report::Style()),
              AllOf(HasSubstr("now ROWS=2"), HasSubstr("1 same, 1 added, 1 removed\n")));

  const sweep::SweepResult after = run({problem(8, {failed(1, sweep::Status::wrong, "")})});
  EXPECT_TRUE(report::compare_runs(before, after, 0).has_regression());
  EXPECT_EQ(report::render_status_changes(before, after),
            "  k ROWS=1 N=8 was ok, and is now wrong\n");
}

TEST(RunChanges, RunsWithNothingInCommonAreRefused) {
  const auto compare = [] {
    report::compare_runs(run({problem(8, {timed(1, 10)})}), run({problem(9, {timed(1, 10)})}), 0);
  };
  EXPECT_THAT(error_of(compare).what(), HasSubstr("no kernel that the old run timed"));
}

TEST(RunChanges, AnotherDeviceGetsOneWarning) {
  const sweep::SweepResult before = run({problem(8, {timed(1, 10)})});
  sweep::SweepResult after = before;
  after.device.name = "H200";
  after.device.uuid = "other";
  EXPECT_THAT(report::compare_runs(before, after, 0).warnings,
              ElementsAre("the devices differ: H100 and H200"));
}

}  // namespace
}  // namespace kjit::test::reported
