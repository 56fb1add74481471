#include "client/search/search.hpp"

#include <rapidcheck.h>

#include "base/text.hpp"
#include "client/sweep/names.hpp"
#include "client/sweep/plan.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

// The space of one kernel with these keys, with no daemon.
class OneSpace {
 public:
  explicit OneSpace(const std::string& keys)
      : spec_(sweep::parse_sweep(
            "[kernel]\nsource = 'k.cu'\nentry = 'k'\ngrid = 1\nblock = 1\n" + keys, "k.toml")) {
    sweep::check_names(spec_);
    space_ = sweep::spaces_of(planning_, {}).at(0).space;
  }

  const sweep::Space& operator*() const { return *space_; }
  const sweep::Space* operator->() const { return space_.get(); }

  std::vector<std::string> listed() const {
    std::vector<std::string> all;
    for (const sweep::Point& point : space_->list()) all.push_back(describe(space_->params(point)));
    return all;
  }

 private:
  sweep::SweepSpec spec_;
  sweep::Planning planning_{spec_, Backend::cuda, nullptr};
  std::shared_ptr<const sweep::Space> space_;
};

// Nine parameters from 1 to 10: a billion combinations.
std::string billion(const std::string& where) {
  return concat(join(std::string("ABCDEFGHI"), "",
                     [](char name) {
                       return concat("params.", std::string(1, name), " = 'range(1, 11)'\n");
                     }),
                "where = [", where, "]");
}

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
  const std::vector<sweep::Settings> drawn =
      sweep::Search(*odd, sweep::Strategy::random, 1).propose(50);
  ASSERT_EQ(drawn.size(), 50U);
  for (const sweep::Settings& params : drawn) {
    std::int64_t sum = 0;
    for (const sweep::Setting& param : params) sum += param.value.integer();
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
  return concat("(",
                replace_all(replace_all(form, "X", random_condition(depth - 1)), "Y",
                            random_condition(depth - 1)),
                ")");
}

TEST(Spaces, PruningAheadRemovesNothingThatHolds) {
  EXPECT_TRUE(rc::check([] {
    const std::string condition = random_condition(3);
    const std::string params =
        "params = { A = 'range(-14, 15)', B = [0, 1, 5], C = [-4, 2, 3] }\nwhere = '";
    // No bounds are known of what is inside a list.
    RC_ASSERT(OneSpace(concat(params, condition, "'")).listed() ==
              OneSpace(concat(params, "[", condition, "][0]'")).listed());
  }));
}

// The best time that a search finds in a bowl around 7, where a high A fails. It counts the
// failures.
double search_bowl(const sweep::Space& space, sweep::Strategy strategy, std::uint64_t seed,
                   int& failures) {
  sweep::Search search(space, strategy, seed);
  std::set<std::string> tried;
  double best = HUGE_VAL;
  for (int batch = 0; batch < 12; ++batch) {
    for (const sweep::Settings& params : search.propose(8)) {
      EXPECT_TRUE(tried.insert(describe(params)).second);
      double time_us = 10;
      for (const sweep::Setting& param : params)
        time_us += std::abs(param.value.number() - 7) * (param.name < "E" ? 1 : 0.01);
      const bool fails = params[0].value.integer() > 7;
      failures += static_cast<int>(fails);
      if (!fails) best = std::min(best, time_us);
      search.learn({params, fails ? 0 : time_us});
    }
  }
  return best;
}

TEST(Searches, GuidedBeatsRandomAndLearnsFromFailures) {
  const OneSpace space(billion("'H <= I'"));
  int guided_failures = 0;
  int random_failures = 0;
  double guided = 0;
  double random = 0;
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    guided += search_bowl(*space, sweep::Strategy::guided, seed, guided_failures) / 8;
    random += search_bowl(*space, sweep::Strategy::random, seed, random_failures) / 8;
  }
  EXPECT_LT(guided - 10, (random - 10) / 2);
  EXPECT_LT(guided_failures, random_failures / 2);
}

TEST(Searches, BudgetsAreCountsOrDurations) {
  EXPECT_EQ(sweep::parse_budget("200").count, 200U);
  EXPECT_EQ(sweep::parse_budget("1.5 H").duration.value().count(), 5400);
  for (const char* text : {"", "0", "-3", "2.5", "10 parsecs", "nan", "1e99"})
    EXPECT_THAT(error_of([&] { sweep::parse_budget(text); }).what(), HasSubstr("neither a count"))
        << text;
}

}  // namespace
}  // namespace kjit::test
