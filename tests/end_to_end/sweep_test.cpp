#include <fmt/core.h>

#include <csignal>

#include "base/process.hpp"
#include "tests/support/sweeping.hpp"

namespace kjit::test {
namespace {

using ::testing::Each;

using Sweeps = Sweeping;

TEST_P(Sweeps, DefaultJobEndsWithACheckedWinnerOnRaggedShapesToo) {
  const Json results = sweep(project_file("kernel_sources/gemv/split_k.toml"),
                             {"--set", "N=37", "--set", "K=4104", "--set", "DWN=2", "--set",
                              "gemv.TILE=1,4", "--cache", "warm"});
  EXPECT_EQ(results["format"], 1);
  EXPECT_EQ(results["device"]["backend"], to_string(GetParam()));
  EXPECT_THAT(column(results, "status"), Each("ok"));
  EXPECT_THAT(column<bool>(results, "checked"), Each(true));
  const Json& problem = results["problems"][0];
  const std::vector<double> times = column<double>(results, "time_us");
  EXPECT_EQ(problem["values"], Json({{"N", 37}, {"K", 4104}}));
  EXPECT_EQ(problem["best"]["time_us"], *std::min_element(times.begin(), times.end()));
  EXPECT_EQ(problem["best"], problem["best_by_kernel"]["gemv"]);
  EXPECT_LE(problem["best"]["interval_us"]["low"], problem["best"]["time_us"]);
  EXPECT_LE(problem["noise"]["low"], problem["noise"]["high"]);
  EXPECT_GT(problem["results"][0]["share_of_peak"], 0);
}

TEST_P(Sweeps, SummationOrderIsWrongWhenExactAndOkByTolerance) {
  const Json strict = sweep(case_file("order.toml"), {});
  for (const std::size_t problem : {0, 1})
    EXPECT_THAT(column(strict, "status", problem), ElementsAre("ok", "ok", "wrong", "wrong"));
  EXPECT_EQ(strict["compiled"], 2);
  EXPECT_EQ(strict["problems"][1]["best"]["params"]["TREE"], true);
  EXPECT_THAT(
      column(sweep(edited_case("order", {{"\nexact = true", "\nrtol = 1e-5\natol = 1e-6"}})),
             "status"),
      Each("ok"));
  EXPECT_THAT(
      column(sweep(edited_case("order", {{"role = \"out\"", "role = \"out\", atol = 1e-5"}})),
             "status"),
      Each("ok"));
}

TEST_P(Sweeps, EveryPlantedDefectGetsItsStatus) {
  EXPECT_THAT(column(sweep(case_file("faults.toml"), {"--timeout", "1"}), "status"),
              ElementsAre("ok", "compile_error", "fault", "timeout", "wrong", "wrong", "wrong",
                          "wrong", "wrong", "ok"));
}

TEST_P(Sweeps, NoSoundConfigurationOrABrokenReferenceFailsTheJob) {
  EXPECT_TRUE(
      sweep(case_file("faults.toml"), {"--set", "MODE=1,4"}, 1)["problems"][0]["best"].is_null());
  for (const char* broken : {"twice<1>", "twice<2>", "twice<5>"}) {
    const Json results =
        sweep(edited_case("faults", {{"twice<0>", broken}}), {"--set", "MODE=0,9"}, 1);
    EXPECT_THAT(column(results, "status"), Each("skipped")) << broken;
    EXPECT_THAT(results["problems"][0]["error"], HasSubstr("the reference"));
  }
}

TEST_P(Sweeps, WithoutAReferenceItIsMarkedUnchecked) {
  const std::string text = read_file(edited_case("order", {}));
  const Finished finished = kjit(
      command(write("order.toml", text.substr(0, text.find("[reference]"))), {"--cache", "warm"}));
  EXPECT_THAT(column<bool>(Json::parse(finished.out), "checked"), Each(false));
  EXPECT_THAT(finished.err, HasSubstr("unchecked: there is no reference"));
}

TEST_P(Sweeps, AControlMustDifferOrEveryVerdictIsVoid) {
  const auto with_control = [&](const std::string& file, const std::string& entry, int status) {
    const std::string control = fmt::format(
        "[[kernel]]\nname = 'control'\nrole = 'control'\nmust_differ = ['y']\nsource = "
        "'{}.cu'\nentry = '{}'\ngrid = 'ceil_div(n, 64)'\nblock = 64\nargs = ['y', 'x', "
        "'i32(n)']\n[reference]",
        file, entry);
    return sweep(edited_case(file, {{"[reference]", control}}),
                 {"--set", file == "order" ? "TREE=true" : "MODE=0", "--cache", "warm"}, status);
  };
  EXPECT_FALSE(with_control("order", "sum4<false>", 0)["problems"][0]["best"].is_null());
  // It matches; does not compile; faults; leaves an element unwritten; writes past the end.
  for (const char* entry : {"twice<0>", "twice<1>", "twice<2>", "twice<5>", "twice<6>"}) {
    const Json results = with_control("faults", entry, 1);
    EXPECT_EQ(results["void"], true) << entry;
    EXPECT_TRUE(results["problems"][0]["best"].is_null());
  }
}

TEST_P(Sweeps, AKernelThatGoesWrongOnlyAfterManyLaunchesDoesNotWin) {
  write("k.cu", R"(
    __device__ int launches;
    template <bool TIRES> __global__ void k(float* y) {
      if (TIRES && ++launches > 3) return;
      float sum = 0;
      for (volatile int i = 0; i < 2000; i = i + 1) sum += 1;
      *y = sum;
    })");
  const Json results = sweep(write("k.toml", R"(
    buffers.y = { type = "f32", count = 1, role = "out" }
    kernel = { source = "k.cu", entry = "k<{TIRES}>", params.TIRES = [true, false], grid = 1, block = 1, args = "y" }
    reference = { source = "k.cu", entry = "k<false>", grid = 1, block = 1, args = "y" })"));
  EXPECT_THAT(column(results, "status"), ElementsAre("wrong", "ok"));
  EXPECT_EQ(results["problems"][0]["best"]["params"]["TIRES"], false);
}

TEST_P(Sweeps, ResumeAfterAKillDoesOnlyWhatIsLeft) {
  const std::vector<std::string> options{"--set",   "MODE=0,2,4,3,9", "--timeout", "2",
                                         "--cache", "warm",           "--resume"};
  const std::string file = edited_case("faults", {});
  const pid_t first = start_kjit(command(file, options));
  ASSERT_TRUE(eventually([&] { return client().measurements().size() >= 2; }));
  ::kill(first, SIGKILL);
  wait_for_exit(first);

  const Json second = sweep(file, options);
  EXPECT_THAT(column(second, "status"), ElementsAre("ok", "fault", "wrong", "timeout", "ok"));
  EXPECT_THAT(column<bool>(second, "resumed"),
              ElementsAre(::testing::_, true, ::testing::_, false, false));
  const Json third = sweep(file, options);
  EXPECT_THAT(column<bool>(third, "resumed"), Each(true));
  EXPECT_EQ(third["problems"][0]["best"], second["problems"][0]["best"]);
}

TEST_P(Sweeps, NoMeasurementSurvivesAChangeThatCouldAlterIt) {
  const auto resumes = [&](const std::vector<std::pair<std::string, std::string>>& edits,
                           const std::string& more_source = "", const std::string& seed = "0",
                           const std::string& cache = "warm") -> bool {
    const std::string file = edited_case("faults", edits);
    write("faults.cu", read_file(path("faults.cu")) + more_source);
    return column<bool>(
               sweep(file, {"--set", "MODE=9", "--resume", "--seed", seed, "--cache", cache}),
               "resumed")
        .at(0);
  };
  EXPECT_FALSE(resumes({}));
  EXPECT_TRUE(resumes({{"# Expected", "# A comment"}}));
  EXPECT_FALSE(resumes({}, "int unused;"));
  EXPECT_FALSE(resumes({}, "", "1"));
  EXPECT_FALSE(resumes({}, "", "0", "flush"));
  EXPECT_FALSE(resumes({{"uniform(-1, 1)", "uniform(-1, 2)"}}));
  EXPECT_FALSE(resumes({{"exact = true", "atol = 1"}}));
  EXPECT_FALSE(resumes({{"ceil_div(n, 128)", "ceil_div(n, 128) + 1"}}));
  EXPECT_FALSE(resumes({{"twice<0>", "twice<9>"}}));
}

KJIT_FOR_EACH_DEVICE(Sweeps);

}  // namespace
}  // namespace kjit::test
