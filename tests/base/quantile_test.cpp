#include "base/quantile.hpp"

#include <gtest/gtest.h>

namespace kjit::test {
namespace {

TEST(Quantile, InterpolatesBetweenUnsortedValuesAndReachesBothEnds) {
  EXPECT_EQ(quantile({30, 10, 20}, 0), 10);
  EXPECT_EQ(quantile({30, 10, 20}, 0.25), 15);
  EXPECT_EQ(quantile({30, 10, 20}, 1), 30);
  EXPECT_EQ(median({4, 1}), 2.5);
  EXPECT_EQ(median({7}), 7);
}

TEST(Quantile, TheSpreadIgnoresOneOutlierInEleven) {
  EXPECT_DOUBLE_EQ(spread({0, 9, 10, 10, 10, 10, 10, 10, 10, 11, 1000}), 0.2);
}

}  // namespace
}  // namespace kjit::test
