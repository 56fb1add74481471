#include <gtest/gtest.h>

#include <random>

#include "tests/fuzz/target.hpp"

namespace kjit::fuzz {

// Names the instances of the test.
void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }  // NOLINT

namespace {

std::string mutated(std::string input, const std::string& donor, std::mt19937& random) {
  const std::size_t at = random() % input.size();
  const std::size_t length = 1 + random() % 8;
  const std::string graft = donor.substr(random() % donor.size(), length);
  switch (random() % 5) {
    case 0:
      return input.erase(at, length);
    case 1:
      return input.insert(at, graft);
    case 2:
      return input.replace(at, graft.size(), graft);
    case 3:
      return input.replace(at, 1, 1, static_cast<char>(random()));
    default:
      return input.substr(0, at);
  }
}

// The quick form of scripts/fuzz.
class Fuzzing : public ::testing::TestWithParam<Target> {};

TEST_P(Fuzzing, MutatedSeedsAreReadOrRefused) {
  const Target& target = GetParam();
  const Seeds seeds = target.seeds();
  std::size_t accepted = 0;
  for (const std::string& seed : seeds) accepted += target.accepts(seed) ? 1 : 0;
  // Not all: some sweep files are only there to be included.
  EXPECT_GT(accepted, seeds.size() * 3 / 4);

  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): a failure should come back
  for (std::size_t trial = 0; trial < 400; ++trial) {
    const std::string& donor = seeds[random() % seeds.size()];
    const std::string input = mutated(seeds[trial % seeds.size()], donor, random);
    ASSERT_NO_THROW(target.accepts(input)) << ::testing::PrintToString(input);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeded, Fuzzing, ::testing::ValuesIn(targets().begin(), targets().end()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace kjit::fuzz
