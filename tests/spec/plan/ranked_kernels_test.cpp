#include "spec/plan/ranked_kernels.hpp"

#include <fmt/core.h>

#include "tests/support/planned.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

// Kernels named a, b, c and so on, each with these further keys.
std::set<std::string> ranked_among(const std::vector<std::string>& kernels) {
  std::string text = R"(
    buffers.y = { type = "f32", count = 8, role = "out" }
    template.k = { source = "k.cu", entry = "k", grid = 1, block = 1, args = ["y"] }
    template.first = { extends = "k", entry = "first" }
    template.second = { extends = "k", entry = "second" })";
  char name = 'a';
  for (const std::string& keys : kernels)
    text +=
        fmt::format("\n[[kernel]]\nextends = 'k'\nname = '{}'\n{}", std::string(1, name++), keys);
  return ranked_kernels(Planned(text).configurations());
}

TEST(RankedKernels, AreTheCandidatesThatShareAReference) {
  const std::string first = "reference.extends = 'first'\n";
  const std::string second = "reference.extends = 'second'\n";
  EXPECT_THAT(ranked_among({first, first, first + "role = 'baseline'"}), ElementsAre("a", "b"));
  EXPECT_THAT(ranked_among({"", ""}), ElementsAre("a", "b"));
  EXPECT_THAT(ranked_among({first, second}), IsEmpty());
  EXPECT_THAT(ranked_among({first, "", ""}), IsEmpty());
  EXPECT_THAT(ranked_among({first, second, second}), ElementsAre("b", "c"));
  EXPECT_THAT(ranked_among({first, first, second, second}), IsEmpty());
}

TEST(RankedKernels, TheReferencesGeometryDoesNotMatterButItsDataDoes) {
  const std::string first = "reference.extends = 'first'\n";
  EXPECT_THAT(ranked_among({first, first + "reference.grid = 2"}), ElementsAre("a", "b"));
  EXPECT_THAT(
      ranked_among({first, first + "buffers.y = { type = 'f16', count = 8, role = 'out' }"}),
      IsEmpty());
}

}  // namespace

}  // namespace kjit::test
