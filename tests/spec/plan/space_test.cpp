#include "spec/plan/space.hpp"

#include <fmt/core.h>
#include <rapidcheck.h>

#include "sweep/search/search.hpp"
#include "tests/support/one_space.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

TEST(Spaces, ABillionCombinationsAreCountedExactly) {
  EXPECT_EQ(OneSpace(billion(""))->size(), 1e9);
  EXPECT_EQ(OneSpace(billion("'H < I', 'A == G'"))->size(), 45 * 10 * 1e5);
  EXPECT_EQ(
      OneSpace(billion("'A == I', 'B == I', 'C == I', 'D == H', 'E == H', 'F == G', 'G < H < I'"))
          .listed()
          .size(),
      120U);
  EXPECT_EQ(OneSpace(billion("'A + B + C + D + E + F + G + H + I <= 12'")).listed().size(), 220U);
  EXPECT_EQ(OneSpace(billion("'A * B * C * D * E * F * G * H * I == 4'")).listed().size(), 45U);
}

TEST(Spaces, LongRangesAreRuledOutByTheRun) {
  const std::string params =
      "params = { A = 'range(1, 1001)', B = 'range(1, 1001)', C = 'range(1, 1001)' }\n";
  EXPECT_EQ(OneSpace(params + "where = '4096 % (A * B * C) == 0'").listed().size(), 425U);
  EXPECT_EQ(OneSpace(params + "derive.V = 'A * B * C'\nwhere = 'V == 4096'").listed().size(), 73U);
}

TEST(Spaces, OneTooLargeToListIsEstimatedAndSampled) {
  const OneSpace odd(billion("'(A + B + C + D + E + F + G + H + I) % 2 == 1'"));
  EXPECT_FALSE(odd->is_exact());
  EXPECT_NEAR(odd->size(), 5e8, 5e7);
  EXPECT_THAT(error_of([&] { odd.listed(); }).what(), HasSubstr("--budget"));
  const std::vector<spec::Settings> drawn =
      sweep::Search(*odd, spec::Strategy::random, 1).propose(50);
  ASSERT_EQ(drawn.size(), 50U);
  for (const spec::Settings& params : drawn) {
    std::int64_t sum = 0;
    for (const spec::Setting& param : params) sum += param.value.integer();
    EXPECT_EQ(sum % 2, 1);
  }
}

TEST(Spaces, KeepTheFilesOrderAndItsGuards) {
  EXPECT_THAT(OneSpace("params = { A = [2, 1], B = '[2 ** i for i in range(3) if i != A]', C = [0, "
                       "1] }\nwhere = 'C != B'")
                  .listed(),
              ElementsAre("A=2 B=1 C=0", "A=2 B=2 C=0", "A=2 B=2 C=1", "A=1 B=1 C=0", "A=1 B=4 C=0",
                          "A=1 B=4 C=1"));
  EXPECT_THAT(
      OneSpace("params = { A = [1], B = [0, 1], C = [4] }\nwhere = ['C % B == 0', 'A <= B']")
          .listed(),
      ElementsAre("A=1 B=1 C=4"));
  EXPECT_THAT(error_of([] { OneSpace("params.B = [0]\nwhere = '1 % B'"); }).what(),
              HasSubstr("with B=0"));
}

std::string random_condition(int depth) {
  if (depth == 0) return *rc::gen::element<std::string>("A", "B", "C", "2", "(-3)", "0.5");
  const std::string form = *rc::gen::element<std::string>(
      "X + Y", "X - Y", "X * Y", "X // (abs(Y) + 1)", "X // 2 - Y / 4", "X % 3", "2 % (abs(X) + 1)",
      "2 % (A + 20)", "X < Y", "X == Y", "0 <= X != Y", "X and Y", "X or Y", "not X", "-X",
      "min(X, Y)", "X if A > 0 else Y", "X > Y");
  return fmt::format("({})", replace_all(replace_all(form, "X", random_condition(depth - 1)), "Y",
                                         random_condition(depth - 1)));
}

TEST(Spaces, PruningAheadRemovesNothingThatHolds) {
  EXPECT_TRUE(rc::check([] {
    const std::string condition = random_condition(3);
    const std::string params =
        "params = { A = 'range(-14, 15)', B = [0, 1, 5], C = [-4, 2, 3] }\nwhere = '";
    // No bounds are known of what is inside a list.
    RC_ASSERT(OneSpace(fmt::format("{}{}'", params, condition)).listed() ==
              OneSpace(fmt::format("{}[{}][0]'", params, condition)).listed());
  }));
}

}  // namespace

}  // namespace kjit::test
