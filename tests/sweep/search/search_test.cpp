#include "sweep/search/search.hpp"

#include "tests/support/one_space.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

// The best time that a search finds in a bowl around 7, where a high A fails. It counts the
// failures.
double search_bowl(const spec::Space& space, sweep::Strategy strategy, std::uint64_t seed,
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
  EXPECT_EQ(spec::parse_budget("200").count, 200U);
  EXPECT_EQ(spec::parse_budget("1.5 H").duration.value().count(), 5400);
  for (const char* text : {"", "0", "-3", "2.5", "10 parsecs", "nan", "1e99"})
    EXPECT_THAT(error_of([&] { spec::parse_budget(text); }).what(), HasSubstr("neither a count"))
        << text;
}

}  // namespace
}  // namespace kjit::test
