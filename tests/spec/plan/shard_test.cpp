#include "spec/plan/shard.hpp"

#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

TEST(Shards, CoverEveryConfigurationOnceAndSplitOnlyWhereProblemsAreTooFew) {
  constexpr std::size_t points = 13;
  for (std::size_t problems = 1; problems < 8; ++problems) {
    std::vector<spec::Problem> all(problems);
    for (std::size_t i = 0; i < problems; ++i) all[i].ordinal = i;
    for (std::size_t count = 1; count < 12; ++count) {
      std::vector<int> runs(problems * points);
      for (std::size_t index = 0; index < count; ++index) {
        for (const spec::Problem& own : problems_of_shard(all, {index, count}, true)) {
          EXPECT_TRUE(own.shard.count == 1 || problems < count);
          for (std::size_t ordinal = 0; ordinal < points; ++ordinal)
            runs[own.ordinal * points + ordinal] += static_cast<int>(own.includes(ordinal));
        }
      }
      EXPECT_THAT(runs, ::testing::Each(1)) << problems << " problems, " << count << " shards";
    }
  }
}

TEST(Shards, AreWrittenIndexOverCount) {
  EXPECT_EQ(spec::parse_shard("3/4").index, 3U);
  for (const char* text : {"4/4", "0/0", "1", "/2", "1/", "-1/2", "1/2/3", "a/b", ""})
    EXPECT_THAT(error_of([&] { spec::parse_shard(text); }).what(), HasSubstr("is not a shard"));
}

}  // namespace

}  // namespace kjit::test
