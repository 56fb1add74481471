#include "spec/file/needs.hpp"

#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

TEST(Needs, APlainCapabilityIsAFloorAndASuffixNarrowsIt) {
  const auto is_met = [](const std::string& need, const Target& target) {
    return !spec::unmet_needs({need}, target);
  };
  EXPECT_TRUE(is_met("sm_80", {Backend::cuda, "sm_100a"}));
  EXPECT_FALSE(is_met("sm_80", {Backend::cuda, "sm_75"}));
  EXPECT_TRUE(is_met("sm_90a", {Backend::cuda, "sm_90a"}));
  EXPECT_FALSE(is_met("sm_90a", {Backend::cuda, "sm_90"}));
  EXPECT_FALSE(is_met("sm_90a", {Backend::cuda, "sm_100a"}));
  EXPECT_TRUE(is_met("sm_100f", {Backend::cuda, "sm_100a"}));
  EXPECT_TRUE(is_met("sm_100f", {Backend::cuda, "sm_103a"}));
  EXPECT_FALSE(is_met("sm_103f", {Backend::cuda, "sm_100a"}));
  EXPECT_FALSE(is_met("sm_100f", {Backend::cuda, "sm_120a"}));
  EXPECT_FALSE(is_met("sm_100f", {Backend::cuda, "sm_100"}));
  EXPECT_TRUE(is_met("gfx12", {Backend::hip, "gfx1201"}));
  EXPECT_FALSE(is_met("cuda", {Backend::hip, "gfx1201"}));
  EXPECT_EQ(spec::unmet_needs({"sm_80", "hip"}, {}),
            "it needs sm_80 or hip, and this is the host back end");
}

}  // namespace

}  // namespace kjit::test
