#include "sweep/timing/peaks.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cmath>

#include "tools/report/ranking.hpp"

namespace kjit::test {
namespace {

std::string peak_on_h100(const std::vector<std::pair<ElementType, std::uint64_t>>& inputs,
                         double tflop_per_s) {
  spec::Configuration configuration;
  for (const auto& [type, count] : inputs) {
    const std::string& name =
        configuration.launch.buffers.emplace_back(std::to_string(configuration.buffers.size()));
    configuration.buffers[name].spec = {name, type, count};
  }
  const auto peak = sweep::arithmetic_peak(
      {.arch = "sm_90a", .multiprocessors = 132, .clock_mhz = 1980}, configuration, tflop_per_s);
  return peak ? fmt::format("{} {}", peak->name, std::lround(peak->tflop_per_s)) : "";
}

// NVIDIA states 67 TFLOP/s for f32, and 34 for f64.
TEST(Peaks, FollowTheLargestInputs) {
  using enum ElementType;
  EXPECT_EQ(peak_on_h100({{f32, 100}, {f32, 100}}, 40), "f32 67");
  EXPECT_EQ(peak_on_h100({{f32, 100}, {f32, 100}}, 300), "f32 tensor 535");
  EXPECT_EQ(peak_on_h100({{f64, 100}}, 10), "f64 33");
  EXPECT_EQ(peak_on_h100({{u32, 900}, {f32, 1}, {bf16, 100}}, 10), "bf16 tensor 1071");
  EXPECT_EQ(peak_on_h100({{f8e4m3, 900}, {f32, 1}, {f8e4m3, 100}}, 10), "f8e4m3 tensor 2141");
  EXPECT_EQ(peak_on_h100({{i32, 100}}, 10), "");
}

TEST(Peaks, TheTableShowsTheNearerOne) {
  sweep::Result result{.timing = Timing(), .share_of_peak = 0.02, .arithmetic_peak = {{"f32", 67}}};
  result.timing.value().tflop_per_s = 40;
  EXPECT_EQ(report::share_of_nearest_peak(result), "60% f32");
  result.share_of_peak = 0.9;
  EXPECT_EQ(report::share_of_nearest_peak(result), "90% memory");
}

}  // namespace
}  // namespace kjit::test
