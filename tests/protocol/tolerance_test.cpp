#include "protocol/tolerance.hpp"

#include <cmath>
#include <vector>

#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

using Tolerances = EachDevice;

TEST_P(Tolerances, TheDeviceAndTheCpuJudgeEachElementAlike) {
  struct Case {
    double actual;
    double expected;
    Tolerance limits;
    bool matches;
  };
  const std::vector<Case> cases{{-10.5, -8, {0.25, 0.5}, true},
                                {-10.51, -8, {0.25, 0.5}, false},
                                {8, 6, {0.25, 0}, false},  // relative to the reference
                                {6, 8, {0.25, 0}, true},
                                {-0.0, 0, {}, true},
                                {-NAN, NAN, {}, true},
                                {NAN, 1, {1, HUGE_VAL}, false},
                                {1, NAN, {1, 1}, false},
                                {HUGE_VAL, HUGE_VAL, {}, true},
                                {-HUGE_VAL, HUGE_VAL, {1, 1}, false},
                                {1e300, HUGE_VAL, {1, 1}, false},
                                {HUGE_VAL, 1, {1, HUGE_VAL}, false},
                                {2, 2, exact(), true},
                                {2.5, 2, {1, 1, true}, false}};
  // The second element is there because a reference with nothing finite in it is refused.
  const Kernel set =
      compile("__global__ void set(double* y, double value) { y[0] = value; y[1] = 1; }", "set");
  const auto y = device().output<double>(2);
  for (const Case& one : cases) {
    SCOPED_TRACE(::testing::Message() << one.actual << " against " << one.expected);
    EXPECT_EQ(tolerance::matches(one.actual, one.expected, one.limits), one.matches);
    const Expected expected = device().expect(
        y, [&](std::size_t i) { return i == 0 ? one.expected : 1; }, one.limits);
    EXPECT_EQ(device().check(set.bind({}, y, one.actual), {expected}).ok(), one.matches);
  }
}

KJIT_FOR_EACH_DEVICE(Tolerances);

}  // namespace
}  // namespace kjit::test
