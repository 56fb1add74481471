#include "sweep/results/verdict.hpp"

#include <cmath>

#include "sweep/results/ties.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

using sweep::ProblemResult;
using sweep::Role;
using sweep::Status;

struct Finalist {
  std::string kernel;
  double time_us;
  Role role = Role::candidate;
};

// The verdict on finalists whose samples vary by a hundredth of a percent.
ProblemResult verdict_on(const std::vector<Finalist>& finalists,
                         const std::set<std::string>& ranked, double noise = 1) {
  ProblemResult outcome;
  sweep::Finals finals;
  for (const auto& [kernel, time_us, role] : finalists) {
    Timing& timing = finals[outcome.results.size()] = {.median_us = time_us};
    for (std::size_t round = 0; round < 24; ++round)
      timing.samples_us.push_back(time_us * (1 + 1e-4 * std::sin(round * (1 + finals.size()))));
    outcome.results.push_back({.kernel = kernel, .role = role, .status = Status::ok});
  }
  record_finals(outcome, finals);
  pick_winners(outcome, sweep::fastest_first(finals), ranked);
  outcome.noise = {noise, noise, noise};
  compare_finalists(outcome, ranked);
  return outcome;
}

std::vector<bool> ties_of(const ProblemResult& outcome) {
  std::vector<bool> ties;
  ties.reserve(outcome.results.size());
  for (const sweep::Result& result : outcome.results) ties.push_back(result.tied_with_best);
  return ties;
}

TEST(Verdicts, TheBestIsTheFastestOfTheRankedKernels) {
  const ProblemResult outcome =
      verdict_on({{"a", 12}, {"b", 11}, {"a", 10}, {"vendor", 5, Role::baseline}}, {"a", "b"});
  EXPECT_EQ(outcome.best, 2U);
  EXPECT_THAT(outcome.best_by_kernel,
              ElementsAre(std::pair("a", 2), std::pair("b", 1), std::pair("vendor", 3)));
  EXPECT_THAT(ties_of(outcome), ElementsAre(false, false, true, false));
  ASSERT_EQ(outcome.comparisons.size(), 2U);
  EXPECT_EQ(outcome.comparisons[1].against, "a");
  EXPECT_NEAR(outcome.comparisons[1].ratio.value, 0.5, 1e-3);
  EXPECT_FALSE(outcome.comparisons[1].tied);
}

TEST(Verdicts, WithNoRankedKernelsEachHasItsOwnBestAndTies) {
  const ProblemResult outcome = verdict_on({{"a", 10}, {"b", 20}, {"b", 20.02}, {"b", 30}}, {});
  EXPECT_FALSE(outcome.best);
  EXPECT_THAT(ties_of(outcome), ElementsAre(true, true, true, false));
  EXPECT_NEAR(outcome.results[3].ratio_to_best.value().value, 1.5, 1e-3);
}

TEST(Verdicts, OtherKernelsAreComparedWithACandidateBeforeAFasterBaseline) {
  EXPECT_EQ(anchor_of(verdict_on({{"vendor", 5, Role::baseline}, {"a", 20}, {"b", 10}}, {})), 2U);
}

TEST(Verdicts, ATieAllowsHalfAPercentOrTheNoiseIfThatIsMore) {
  const std::vector<Finalist> finalists{{"a", 10}, {"a", 10.04}, {"a", 10.07}, {"a", 10.3}};
  EXPECT_THAT(ties_of(verdict_on(finalists, {"a"})), ElementsAre(true, true, false, false));
  for (const double noise : {1.02, 1 / 1.02})
    EXPECT_THAT(ties_of(verdict_on(finalists, {"a"}, noise)), ElementsAre(true, true, true, false));
}

TEST(Verdicts, TiesWithinAKernelAreFoundWhenAnotherKernelIsBest) {
  const ProblemResult outcome =
      verdict_on({{"a", 10}, {"b", 20}, {"b", 20.02}, {"b", 21}}, {"a", "b"});
  EXPECT_THAT(ties_of(outcome), ElementsAre(true, false, false, false));
  EXPECT_TRUE(is_tied_in_kernel(outcome, outcome.results[2]));
  EXPECT_FALSE(is_tied_in_kernel(outcome, outcome.results[3]));
}

TEST(Verdicts, AProblemNeedsASoundCandidate) {
  const auto error_for = [](ProblemResult outcome, bool has_candidates) {
    require_sound_result(outcome, has_candidates);
    return outcome.error;
  };
  const sweep::Result wrong{.status = Status::wrong};
  const sweep::Result baseline{.role = Role::baseline, .status = Status::ok};
  EXPECT_EQ(error_for({.results = {wrong, {.status = Status::ok}}}, true), "");
  EXPECT_EQ(error_for({.results = {{.status = Status::compiled}}}, true), "");
  EXPECT_EQ(error_for({.results = {wrong, baseline}}, true), "no configuration is sound");
  EXPECT_EQ(error_for({.results = {baseline}}, false), "");
  EXPECT_EQ(error_for({}, true), "`where` leaves no configuration");
  EXPECT_EQ(error_for({.results = {wrong}, .shard_count = 2}, true), "");
  EXPECT_EQ(error_for({.error = "an earlier cause"}, true), "an earlier cause");
}

TEST(Verdicts, AControlThatFailsOnOneProblemVoidsAll) {
  const ProblemResult decided = verdict_on({{"a", 10}, {"b", 20}}, {"a", "b"});
  sweep::SweepResult results{.problems = {decided, decided}};
  withdraw_void_verdicts(results);
  EXPECT_TRUE(results.problems[0].best);
  results.problems[1].control_failure = "it matches";
  withdraw_void_verdicts(results);
  EXPECT_FALSE(results.problems[0].best);
  EXPECT_THAT(results.problems[0].best_by_kernel, IsEmpty());
  EXPECT_THAT(ties_of(results.problems[0]), ElementsAre(false, false));
  EXPECT_FALSE(results.succeeded());
}

}  // namespace

}  // namespace kjit::test
