#include "daemon/measure/rotation.hpp"

#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

constexpr std::uint64_t mb = 1'000'000;
constexpr std::uint64_t plenty = 1'000'000 * mb;

TEST(Rotations, ThreeCachesPassBetweenTwoUsesOfACopy) {
  const auto plan = measure::plan_rotation({{0}, {1}, {}}, {21 * mb, 400 * mb}, 150 * mb, plenty);
  EXPECT_EQ(plan[0].copies, 8U);
  EXPECT_EQ(plan[1].copies, 1U);
  EXPECT_EQ(plan[2].copies, 1U);
  for (const measure::Rotation& rotation : plan) EXPECT_EQ(rotation.shortfall, "");
}

TEST(Rotations, ArmsThatShareABufferShareACount) {
  const auto plan =
      measure::plan_rotation({{0, 1}, {1, 2}, {2}}, {100 * mb, 40 * mb, 10 * mb}, 150 * mb, plenty);
  for (const measure::Rotation& rotation : plan) EXPECT_EQ(rotation.copies, 15U);
}

TEST(Rotations, SayWhenTheyFallShort) {
  EXPECT_THAT(measure::plan_rotation({{0}}, {1000}, 150 * mb, plenty)[0].shortfall,
              HasSubstr("too small"));
  const measure::Rotation tight = measure::plan_rotation({{0}}, {10 * mb}, 150 * mb, 35 * mb)[0];
  EXPECT_EQ(tight.copies, 3U);
  EXPECT_THAT(tight.shortfall, HasSubstr("memory allows only 3 copies"));
}

}  // namespace

}  // namespace kjit::test
