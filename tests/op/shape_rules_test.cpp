#include "op/shape_rules.hpp"

#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

op::ShapeRules gemv_rules() {
  return {std::make_shared<const spec::SweepSpec>(spec::load_spec(R"(
      problem = { N = [8, 16], K = [32, 64], GROUP = 4 }
      buffers.w = { type = "f16", shape = ["N", "K"] }
      buffers.x = { type = "f16", count = "K" }
      buffers.y = { type = "f32", shape = ["N // GROUP", "GROUP"], role = "out" }
      kernel = { source = "k.cu", entry = "k", grid = 1, block = 1, args = ["y", "w", "x"] })",
                                                                  "/project/gemv.toml", {})),
          ""};
}

TEST(ShapeRules, DimensionsComeFromTensorsAndGiveTheOutputsShape) {
  const op::ShapeRules rules = gemv_rules();
  const spec::Settings shape = rules.infer({{"w", ElementType::f16, {12, 5}}}, {});
  EXPECT_EQ(describe(shape), "N=12 K=5 GROUP=4");
  EXPECT_THAT(rules.shape_of(*rules.find_buffer("y"), shape).value().sizes, ElementsAre(3, 4));
}

TEST(ShapeRules, ATensorThatDoesNotFitIsNamed) {
  const auto complaint = [](ElementType type, std::int64_t count) {
    return std::string(
        error_of([&] {
          gemv_rules().infer({{"w", ElementType::f16, {12, 5}}, {"x", type, {count}}}, {});
        }).what());
  };
  EXPECT_THAT(complaint(ElementType::f16, 6),
              AllOf(HasSubstr("'x'"), HasSubstr("6"), HasSubstr("5")));
  EXPECT_THAT(complaint(ElementType::f32, 5), AllOf(HasSubstr("'x'"), HasSubstr("f32")));
}

}  // namespace
}  // namespace kjit::test
