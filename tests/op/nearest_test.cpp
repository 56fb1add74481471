#include "op/nearest.hpp"

#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

TEST(Nearest, InsideARangeTheSameLayerBeatsASimilarOne) {
  const auto shape = [](std::int64_t m, std::int64_t n) {
    return spec::Settings{{"M", {m}}, {"N", {n}}};
  };
  const spec::Settings same_layer = shape(9, 8192);
  const spec::Settings similar_layer = shape(5, 7168);
  const std::vector<const spec::Settings*> tuned{&same_layer, &similar_layer};
  EXPECT_THAT(op::nearest_first(tuned, shape(5, 8192), {}), ElementsAre(1, 0));
  EXPECT_THAT(op::nearest_first(tuned, shape(5, 8192), {{"M", 1, 16}}), ElementsAre(0, 1));
  EXPECT_THAT(op::nearest_first(tuned, shape(5, 8192), {{"M", 8, 16}}), ElementsAre(1, 0));
}

}  // namespace
}  // namespace kjit::test
