#include "sweep/check/mismatch.hpp"

#include <gmock/gmock.h>

#include <cmath>

namespace kjit::test {
namespace {

using Element = std::function<double(std::uint64_t index, double right)>;

sweep::Mismatch mismatch_of(const std::vector<std::int64_t>& shape, const Element& element) {
  const auto fetch = [](const Element& value) {
    return [value](std::uint64_t first, std::uint64_t count) {
      std::vector<double> values;
      for (std::uint64_t i = first; i < first + count; ++i)
        values.push_back(value(i, static_cast<double>(i % 7 + 1)));
      return values;
    };
  };
  return sweep::find_mismatch("y", shape, fetch(element),
                              fetch([](std::uint64_t /*index*/, double right) { return right; }),
                              {0, 0.01});
}

TEST(Mismatches, ThePlaceIsNamedOnlyWhereTheErrorsFollowAPattern) {
  using Is = bool (*)(std::uint64_t row, std::uint64_t column);
  const std::vector<std::pair<Is, std::string>> cases{
      {[](auto, auto column) { return column == 63; }, "in the last column"},
      {[](auto row, auto) { return row >= 96; }, "in rows from 96 on"},
      {[](auto row, auto column) { return row == 2 && column < 8; }, "in row 2, in columns 0 to 7"},
      {[](auto, auto column) { return column % 8 == 3; }, "in column 3 of every 8"},
      {[](auto row, auto) { return row % 32 >= 16; }, "in rows 16 to 31 of every 32"},
      {[](auto, auto column) { return column == 1 || column == 9 || column == 30; }, ""},
      {[](auto, auto) { return true; }, ""}};
  for (const auto& one : cases) {
    const auto element = [&](std::uint64_t i, double right) {
      return right + (one.first(i / 64, i % 64) ? 1 : 0);
    };
    EXPECT_EQ(mismatch_of({100, 64}, element).place, one.second);
  }
}

TEST(Mismatches, WhatTheWrongValuesShareIsNamed) {
  const std::vector<std::pair<Element, std::string>> cases{
      {[](auto, double right) { return -right; }, "have the wrong sign"},
      {[](auto, double right) { return right / 2; }, "are 0.5 times what they should be"},
      {[](auto, double) { return 0; }, "are zero"},
      {[](auto, double) { return NAN; }, "are NaN or infinite"},
      {[](auto, double right) { return right + 0.025; }, "are within 3 times the tolerance"},
      {[](auto, double right) { return right + 1; }, ""}};
  for (const auto& [element, in_common] : cases)
    EXPECT_EQ(mismatch_of({50}, element).in_common, in_common);
}

TEST(Mismatches, OneErrorInALargeOutputGetsItsCoordinatesAndShowsOnTheMap) {
  const sweep::Mismatch mismatch = mismatch_of(
      {3, 700, 1000}, [](std::uint64_t i, double right) { return i == 2'099'999 ? 9.5 : right; });
  EXPECT_EQ(describe(mismatch, true),
            "y[2, 699, 999] is 9.5, but should be 7 to within 0.01 (rtol = 0, atol = 0.01)");
  EXPECT_EQ(describe(mismatch, false), "the first is y[2, 699, 999]");
  EXPECT_EQ(mismatch.map.rows.back(), std::string(63, '0') + "1");
  EXPECT_EQ(std::ranges::count(mismatch.map.rows, std::string(64, '0')), 63);
}

}  // namespace
}  // namespace kjit::test
