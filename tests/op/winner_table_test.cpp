#include "op/winner_table.hpp"

#include <gmock/gmock.h>

namespace kjit::test {
namespace {

class WinnerTables : public ::testing::Test {
 protected:
  static spec::Settings shape(std::int64_t n, const std::string& type = "f16") {
    return {{"N", {n}}, {"T", {type}}};
  }

  void tried(const spec::Settings& on, bool failed, const std::string& binary = "a",
             std::int64_t vector = 4) {
    failures_.add({"k", {{"V", {vector}}}, on, binary, failed, true});
  }

  void add(const op::Trial& trial) { failures_.add(trial); }

  // Which shapes the winner at N=1024 serves.
  std::string reach() const {
    const op::WinnerTable table(
        {{.shape = shape(1024), .kernel = "k", .params = {{"V", {4}}}, .code = {"a"}}}, failures_);
    return table.all().empty() ? "none" : table.all()[0].serves_other_shapes ? "any" : "own";
  }

 private:
  op::Failures failures_;
};

TEST_F(WinnerTables, AFailureElsewhereKeepsAWinnerToItsShapeUntilThatShapePasses) {
  EXPECT_EQ(reach(), "any");
  tried(shape(1001), true, "another binary");
  EXPECT_EQ(reach(), "own");
  tried(shape(1024), false);
  tried(shape(1002), false);
  EXPECT_EQ(reach(), "own");
  tried(shape(1001), false);
  EXPECT_EQ(reach(), "any");
}

TEST_F(WinnerTables, AFixedBinarysPassDoesNotClearTheOneThatFailed) {
  tried(shape(1001), true);
  tried(shape(1001), false, "fixed");
  EXPECT_EQ(reach(), "own");
}

TEST_F(WinnerTables, APassWithNoReferenceUndoesOnlyWhatWasFoundWithNone) {
  const auto unchecked = [&](bool failed) {
    add({"k", {{"V", {4}}}, shape(1001), "a", failed, false});
  };
  unchecked(true);
  unchecked(false);
  EXPECT_EQ(reach(), "any");
  tried(shape(1001), true);
  unchecked(false);
  EXPECT_EQ(reach(), "own");
}

TEST_F(WinnerTables, AFailureOutlivesAParameterThatIsAddedOrRemoved) {
  add({"k", {{"V", {4}}, {"X", {1}}}, shape(1001), "a", true, true});
  EXPECT_EQ(reach(), "own");
}

TEST_F(WinnerTables, FailuresOfOtherTypesAndConfigurationsDoNotCount) {
  tried(shape(1001, "f32"), true);
  tried(shape(1001), true, "a", 8);
  EXPECT_EQ(reach(), "any");
}

TEST_F(WinnerTables, OnlyItsOwnBinaryCanFailAWinnerOnItsOwnShape) {
  tried(shape(1024), true, "edited");
  EXPECT_EQ(reach(), "any");
  tried({{"T", {std::string("f16")}}, {"N", {1024}}}, true);
  tried(shape(1024), false, "edited");
  EXPECT_EQ(reach(), "none");
  tried(shape(1024), false);
  EXPECT_EQ(reach(), "any");
}

TEST_F(WinnerTables, AShapeIsFoundWithItsDimensionsInAnyOrder) {
  const op::WinnerTable table({{.shape = shape(8)}, {.shape = shape(16)}});
  EXPECT_THAT(table.tuned_at({{"T", {std::string("f16")}}, {"N", {16}}}),
              ::testing::ElementsAre(&table.all()[1]));
  EXPECT_THAT(table.tuned_at(shape(16, "f32")), ::testing::IsEmpty());
}

}  // namespace
}  // namespace kjit::test
