#include "sweep/check/scratch_probe.hpp"

#include <algorithm>

#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

// Stands for kernels that leave `partials` and `flags` dirty, and put zeros back in `arrivals`.
class ScratchProbes : public ::testing::Test {
 protected:
  // Without zeros in `needed`, the kernel gives wrong results.
  spec::BufferNames zeroed_for(const std::string& needed) {
    checks = 0;
    const auto check = [&](const spec::BufferNames& zeroed, const spec::BufferNames& /*poisoned*/) {
      ++checks;
      CheckReport report{.dirty_scratch = {"partials", "flags"}};
      if (needed.empty() || std::ranges::count(zeroed, needed) > 0) return report;
      report.findings.emplace_back();
      return report;
    };
    const auto [report, zeroed] = probe_.run("k", {"arrivals", "flags", "partials"}, check);
    EXPECT_TRUE(report.ok());
    return zeroed;
  }

  int checks = 0;

 private:
  sweep::ScratchProbe probe_;
};

TEST_F(ScratchProbes, ASiblingThatBehavesAlikeTakesOneCheck) {
  EXPECT_THAT(zeroed_for(""), IsEmpty());
  EXPECT_THAT(zeroed_for(""), IsEmpty());
  EXPECT_EQ(checks, 1);
}

TEST_F(ScratchProbes, EachConfigurationGetsOnlyTheZerosThatItNeeds) {
  EXPECT_THAT(zeroed_for(""), IsEmpty());
  EXPECT_THAT(zeroed_for("partials"), ElementsAre("partials"));
  EXPECT_THAT(zeroed_for("flags"), ElementsAre("flags"));
  EXPECT_THAT(zeroed_for(""), IsEmpty());
}

TEST_F(ScratchProbes, AKernelHangsOnPoisonOnlyOnce) {
  int hangs = 0;
  sweep::ScratchProbe probe;
  for (int sibling = 0; sibling < 3; ++sibling) {
    const auto check = [&](const spec::BufferNames& zeroed, const spec::BufferNames& /*poisoned*/) {
      if (std::ranges::count(zeroed, "flags") > 0)
        return CheckReport{.dirty_scratch = {"partials", "flags"}};
      ++hangs;
      throw Error(ErrorCode::timeout, "it never ends");
    };
    EXPECT_THAT(probe.run("k", {"flags", "partials"}, check).zeroed, ElementsAre("flags"));
  }
  EXPECT_EQ(hangs, 1);
}

}  // namespace
}  // namespace kjit::test
