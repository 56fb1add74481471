#include "tests/support/planned.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

const std::string two_buffers = R"(
  buffers = { x = { type = "f16", count = 4096 }, y = { type = "f32", count = 8, role = "out" } }
  [kernel]
  source = "k.cu"
  entry = "k"
  grid = 1
  block = 1
)";

TEST(LaunchPlans, ArgumentsNameBuffersAndStructsAreLaidOutAsInC) {
  Planned planned(two_buffers + R"*(
    args = ["y + 2", [true, "x + 3", "i16(7)", { tensor_map = "x", shape = [64, 64], box = [8, 8] }]])*");
  const LaunchPlan& plan = planned.configurations().at(0).launch;
  EXPECT_THAT(plan.buffers, ElementsAre("y", "x"));
  const std::vector<LaunchPlan::Argument>& arguments = plan.steps.at(0).arguments;
  EXPECT_EQ(arguments.at(0).references.at(0).offset_bytes, 8U);
  const auto& [bytes, references] = arguments.at(1);
  EXPECT_EQ(bytes.size(), 64 + tensor_map_bytes);
  EXPECT_EQ(bytes[0], 1);
  EXPECT_EQ(bytes[16], 7);
  ASSERT_EQ(references.size(), 2U);
  EXPECT_EQ(std::tie(references[0].buffer, references[0].position, references[0].offset_bytes),
            std::tuple(1U, 8U, 6U));
  EXPECT_EQ(references[1].position, 64U);
  EXPECT_THAT(references[1].tensor_map.value().box, ElementsAre(8, 8));
}

TEST(LaunchPlans, AnAbsurdOffsetDoesNotWrapIntoTheBuffer) {
  Planned planned(two_buffers + "args = ['y + 2 ** 62']");
  EXPECT_GT(
      planned.configurations().at(0).launch.steps[0].arguments.at(0).references.at(0).offset_bytes,
      32U);
}

TEST(LaunchPlans, ConstantsAreAnnouncedUnlessTheyNeedAnother) {
  const Planned planned(two_buffers +
                        "params.A = [1, 2]\nconstants = { T = 'T({A})', U = 'U({T})' }");
  ASSERT_EQ(planned.announced.size(), 2U);
  EXPECT_EQ(planned.announced[1].entry, "kjit_constant<(T(2))>");
}

}  // namespace

}  // namespace kjit::test
