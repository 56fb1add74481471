#include "sweep/timing/screening.hpp"

#include <algorithm>

#include "tests/support/sandbox.hpp"
#include "tests/support/synthetic_evaluator.hpp"

namespace kjit::test {
namespace {

std::vector<std::size_t> screen(sweep::Screening& screening,
                                const std::vector<std::size_t>& batch) {
  for (const std::size_t index : batch) screening.add(index);
  std::vector<std::size_t> timed = screening.time_batch();
  std::ranges::sort(timed);
  return timed;
}

TEST(Screenings, WhatFailsItsSecondLaunchOrFaultsIsLeftOut) {
  SyntheticEvaluator evaluator({1, 2, 3, 4}, 1);
  evaluator.fails_at_launch = {{0, 2}};
  evaluator.while_timing = [](const std::vector<std::size_t>& indices) {
    return std::ranges::count(indices, 2) > 0 ? std::optional<std::size_t>(2) : std::nullopt;
  };
  evaluator.check(0, sweep::min_check_launches);
  sweep::Screening screening(evaluator, 1.12);
  EXPECT_THAT(screen(screening, {0, 1, 2, 3}), ElementsAre(1, 3));
  EXPECT_FALSE(screening.has_batch());
}

TEST(Screenings, AFailureThatNamesNoConfigurationHasEachTimedAlone) {
  SyntheticEvaluator evaluator({1, 2, 3}, 1);
  evaluator.while_timing = [](const std::vector<std::size_t>& indices) {
    if (indices.size() > 1) throw Error(ErrorCode::out_of_memory, "no room");
    return std::nullopt;
  };
  sweep::Screening screening(evaluator, 1.12);
  EXPECT_THAT(screen(screening, {0, 1, 2}), ElementsAre(0, 1, 2));
}

TEST(Screenings, GiveUpOnlyOnceEveryKernelInTheBatchHasATime) {
  SyntheticEvaluator evaluator({10, 100, 10, 100, 10}, 1, 2);
  sweep::Screening screening(evaluator, 1.12);
  const auto limit_for = [&](const std::vector<std::size_t>& batch) {
    screen(screening, batch);
    return evaluator.requests.back().options.give_up_us;
  };
  EXPECT_EQ(limit_for({0}), 0);
  EXPECT_EQ(limit_for({1, 2}), 0);
  EXPECT_NEAR(limit_for({4}), 20, 2);
  EXPECT_NEAR(limit_for({3, 4}), 200, 20);
}

}  // namespace

}  // namespace kjit::test
