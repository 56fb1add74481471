#include "protocol/launch_checks.hpp"

#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

TEST(LaunchChecks, AStructFitsEitherAlignmentOfItsTensorMaps) {
  // struct { int n; CUtensorMap map; float* y; }
  LaunchPlan::Argument argument{std::string(256, '\0'), {{0, 64, 0, TensorMap()}, {1, 192}}};
  argument.bytes[0] = 7;
  const LaunchPlan::Argument wide = with_wide_tensor_maps(argument);
  EXPECT_EQ(wide.bytes, '\7' + std::string(383, '\0'));
  EXPECT_EQ(wide.references[0].position, 128U);
  EXPECT_EQ(wide.references[1].position, 256U);
  for (const std::uint32_t size : {256, 320, 384})
    EXPECT_EQ(launch_problems({.arguments = {argument}}, {.parameter_bytes = {size}}, 0).empty(),
              size != 320);
}

}  // namespace
}  // namespace kjit::test
