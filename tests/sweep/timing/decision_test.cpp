#include "sweep/timing/decision.hpp"

#include "tests/support/sandbox.hpp"
#include "tests/support/synthetic_evaluator.hpp"

namespace kjit::test {
namespace {

TEST(Decisions, AWinnerThatFailsWhileItsNoiseIsMeasuredGivesWay) {
  SyntheticEvaluator evaluator({10, 11, 12}, 1);
  evaluator.screen_all();
  evaluator.while_timing = [](const std::vector<std::size_t>& indices) {
    return indices == std::vector<std::size_t>{0, 0} ? std::optional<std::size_t>(0) : std::nullopt;
  };
  EXPECT_THAT(decide(evaluator.outcome, {"0"}, evaluator, 1.12), ElementsAre(1, 2));
  EXPECT_EQ(evaluator.outcome.best, 1U);
  EXPECT_TRUE(evaluator.outcome.noise);
  EXPECT_FALSE(evaluator.result(0).is_finalist());
}

TEST(Decisions, AFinalThatCannotRunCostsTheProblemButCancellingEndsTheSweep) {
  SyntheticEvaluator evaluator({10, 11}, 1);
  evaluator.screen_all();
  ErrorCode code = ErrorCode::out_of_memory;
  evaluator.while_timing = [&](const std::vector<std::size_t>&) -> std::optional<std::size_t> {
    throw Error(code, "no room");
  };
  EXPECT_THAT(decide(evaluator.outcome, {"0"}, evaluator, 1.12), IsEmpty());
  EXPECT_THAT(evaluator.outcome.error, HasSubstr("could not be timed together: no room"));
  EXPECT_FALSE(evaluator.outcome.best);
  code = ErrorCode::cancelled;
  EXPECT_EQ(error_of([&] { decide(evaluator.outcome, {"0"}, evaluator, 1.12); }).code(), code);
}

}  // namespace

}  // namespace kjit::test
