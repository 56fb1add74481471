#include "tools/report/dry_run.hpp"

#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

TEST(DryRunReport, ExactCountsAreGroupedAndOneEstimateMakesTheTotalAnEstimate) {
  const sweep::KernelCounts exact{.kernel = "k",
                                  .raw = {1234567},
                                  .removals = {{"A < B", {1233567}}},
                                  .left = {1000},
                                  .planned = 200,
                                  .memory_bytes = 2048};
  EXPECT_THAT(report::render_dry_run({{"job", {}, {exact}}}),
              HasSubstr("job\n"
                        "  1,234,567  combinations of k\n"
                        "  1,233,567  removed by A < B\n"
                        "      1,000  configurations, which need up to 2.0 KiB\n"
                        "        200  within the budget\n\n"
                        "In all, 1,000 configurations and up to 2.0 KiB"));
  const sweep::KernelCounts sampled{.kernel = "j", .left = {2.5e9, false}};
  EXPECT_THAT(report::render_dry_run({{"job", {}, {exact, sampled}}}),
              HasSubstr("In all, about 2.5e+09 configurations"));
}

}  // namespace
}  // namespace kjit::test
