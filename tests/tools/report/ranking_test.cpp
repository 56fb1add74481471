#include "tools/report/ranking.hpp"

#include "tests/support/reported.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test::reported {
namespace {

std::string ranking(const sweep::SweepResult& sweep, const report::Layout& layout = {}) {
  return report::render_ranking(sweep, layout, report::Style());
}

TEST(RankingReport, ListsTheFastestInOrderAndCountsTheRest) {
  EXPECT_THAT(ranking(run({problem(8, {timed(1, 40), timed(2, 10), timed(4, 20)})}), {.top = 2}),
              HasSubstr("N=8\n"
                        "  #  kernel  parameters     us  99% interval  vs best\n"
                        "  1  k       ROWS=2      10.00   9.900-10.10    1.000  best\n"
                        "  2  k       ROWS=4      20.00   19.80-20.20    2.000\n"
                        "  ... and 1 more, down to 40.00 us\n"
                        "  3 ok\n"
                        "  Best: k ROWS=2, 10.00 us, checked against the reference\n"));
}

TEST(RankingReport, AnUncheckedWinnerAndCpuTimesAreCalledSo) {
  sweep::SweepResult sweep = run({problem(8, {timed(1, 10)})});
  sweep.problems[0].results[0].checked = false;
  sweep.device.backend = Backend::host;
  EXPECT_THAT(ranking(sweep),
              AllOf(HasSubstr("best, unchecked"), HasSubstr("unchecked: there is no reference"),
                    HasSubstr("CPU us"), Not(HasSubstr("checked against"))));
}

TEST(RankingReport, FailuresWithTheSameFirstErrorShareALine) {
  const sweep::Status status = sweep::Status::compile_error;
  EXPECT_THAT(ranking(run({problem(8, {failed(1, status, "in k<1>:\nerror: typo"),
                                       failed(2, status, "in k<2>:\nerror: typo"),
                                       failed(4, status, "error: other")})})),
              AllOf(HasSubstr("  compile_error k ROWS=1 and 1 other: error: typo\n"
                              "  compile_error k ROWS=4: error: other\n  3 compile_error\n"),
                    Not(HasSubstr("Best"))));
}

TEST(RankingReport, AFailedControlVoidsTheRun) {
  sweep::SweepResult sweep = run({problem(8, {failed(1, sweep::Status::wrong, "y differs")})});
  sweep.problems[0].results[0].role = sweep::Role::control;
  EXPECT_THAT(ranking(sweep),
              AllOf(HasSubstr("control, wrong as it must be"), Not(HasSubstr("void"))));
  sweep.problems[0].control_failure = "it should have passed";
  EXPECT_THAT(ranking(sweep),
              AllOf(HasSubstr("every verdict is void"), Not(HasSubstr("as it must be"))));
}

TEST(RankingReport, APivotKeepsEveryWinnerAndDetailsOnlyProblemsThatFailed) {
  const std::string text = ranking(
      run({problem(8, {timed(1, 10), timed(2, 20), timed(4, 30)}),
           problem(9, {failed(1, sweep::Status::wrong, "y differs"), timed(2, 5), timed(4, 30)})}),
      {.top = 1, .pivot = "N"});
  EXPECT_THAT(text,
              AllOf(HasSubstr("  N=8   10.00 *  20.00\n  N=9   wrong    5.000 *\n  ... and 1 more"),
                    HasSubstr("\nN=9\n  wrong k ROWS=1: y differs\n"), Not(HasSubstr("\nN=8\n"))));
}

TEST(RankingReport, TheNearerOfTheTwoPeaksIsNamed) {
  sweep::Result result = timed(1, 10);
  EXPECT_EQ(report::share_of_nearest_peak(result), "");
  result.share_of_peak = 0.5;
  result.arithmetic_peak = {"f32", 100};
  result.timing.value().tflop_per_s = 40;
  EXPECT_EQ(report::share_of_nearest_peak(result), "50% memory");
  result.timing.value().tflop_per_s = 60;
  EXPECT_EQ(report::share_of_nearest_peak(result), "60% f32");
}

}  // namespace
}  // namespace kjit::test::reported
