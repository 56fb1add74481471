#include <fmt/core.h>
#include <unistd.h>

#include "tests/support/cuda_double.hpp"
#include "tests/support/sweeping.hpp"

namespace kjit::test {
namespace {

class Pdl : public Sweeping {
 protected:
  Json sweep_of(const std::string& kernel, int status = 0,
                const std::string& bugs = "BUG=0,1,2,3") {
    write(
        "k.cu",
        R"(template <int BUG> __global__ void k(float* y, const float* w, const volatile float* x, float* sum) {
        const int i = blockIdx.x * blockDim.x + threadIdx.x;
        const float weight = w[i];
        const bool reads_early = BUG == 1 || (BUG == 5 && threadIdx.x == 5);
        float value = reads_early ? x[i] : 0;
        if (BUG == 4) ((volatile float*)y)[i] = 0;
        if (BUG == 2) sum[i] = i;
        if (BUG != 3) cudaGridDependencySynchronize();
        cudaTriggerProgrammaticLaunchCompletion();
        if (!reads_early) value = x[i];
        if (BUG != 2) sum[i] = i;
        y[i] = weight * value;
      })");
    return sweep(write("s.toml", R"*(
      buffers = { w = { type = "f32", count = 256 }, x = { type = "f32", count = 256 }, t = { type = "f32", count = 256, role = "scratch" }, y = { type = "f32", count = 256, role = "out" }, sum = { type = "f32", count = 256, role = "inout" } }
      reference = { source = "k.cu", entry = "k<0>", grid = 4, block = 64, args = ["y", "w", "x", "sum"] }
      [[kernel]]
      name = "k"
      source = "k.cu"
      params.BUG = 0
      )*" + kernel),
                 {"--cache", "warm", "--set", bugs}, status);
  }

  const std::string step_ =
      "entry = 'k<{BUG}>'\ngrid = 4\nblock = 64\nargs = ['y', 'w', 'x', 'sum']\n";
};

TEST_P(Pdl, TouchingABufferBeforeTheWaitIsWrong) {
  const Json results = sweep_of(step_ + "pdl = true\nearly = ['w']");
  EXPECT_THAT(column(results, "status"), ElementsAre("ok", "wrong", "wrong", "wrong"));
  EXPECT_THAT(column(results, "message")[1],
              HasSubstr("outside `early` before cudaGridDependencySynchronize()"));
  EXPECT_EQ(results["problems"][0]["results"][0].value("chained", false),
            GetParam() == Backend::cuda);
}

TEST_P(Pdl, OnlyWhatIsListedMayBeReadEarly) {
  EXPECT_THAT(column(sweep_of(step_ + "pdl = true", 1), "status"), ::testing::Each("wrong"));
  EXPECT_THAT(column(sweep_of(step_ + "pdl = 'BUG < 3'\nearly = ['w', 'x']"), "status"),
              ElementsAre("ok", "ok", "wrong", "ok"));
}

TEST_P(Pdl, ALaterStepMustWaitForAnEarlierOnesResult) {
  const Json results = sweep_of(R"(
      launch = [{ entry = "k<0>", grid = 4, block = 64, args = ["t", "w", "x", "sum"] },
                { entry = "k<{BUG}>", grid = 4, block = 64, args = ["y", "w", "t", "sum"], pdl = true, early = "w" }]
      reference.source = "k.cu"
      reference.launch = [{ entry = "k<0>", grid = 4, block = 64, args = ["t", "w", "x", "sum"] },
                          { entry = "k<0>", grid = 4, block = 64, args = ["y", "w", "t", "sum"] }])");
  EXPECT_THAT(column(results, "status"), ElementsAre("ok", "wrong", "wrong", "wrong"));
}

TEST_P(Pdl, AnEarlyWriteThatIsMadeGoodAndOneThreadsEarlyReadAreWrong) {
  const Json results = sweep_of(step_ + "pdl = true\nearly = 'w'", 0, "BUG=0,4,5");
  EXPECT_THAT(column(results, "status"), ElementsAre("ok", "wrong", "wrong"));
  EXPECT_THAT(column(results, "message")[1], HasSubstr("y is written early, the first at index 0"));
}

KJIT_FOR_EACH_DEVICE(Pdl);

class GpuCooperation : public Sweeping {};

TEST_P(GpuCooperation, AGridCanSynchronise) {
  EXPECT_THAT(column(sweep(case_file("grid-sync.toml")), "status"), ElementsAre("ok"));
  EXPECT_THAT(
      column(sweep(edited_case("grid-sync", {{"cooperative = true", ""}}), {}, 1), "message"),
      ElementsAre(HasSubstr("add `cooperative = true`")));
}

INSTANTIATE_TEST_SUITE_P(Gpu, GpuCooperation, ::testing::Values(Backend::cuda),
                         ::testing::PrintToStringParamName());

class Attributes : public CudaDouble {
 protected:
  Finished sweep_with(const std::string& keys, std::vector<std::string> more = {},
                      const std::string& name = "k") {
    write("k.cu", "// this_grid().sync()\n" + source_of(name));
    write("s.toml", fmt::format("cache = 'warm'\nproblem.N = 5\nbuffers.y = {{ type = 'f32', count "
                                "= 64 }}\nbuffers.z = {{ type = 'f32', count = 64, role = 'inout' "
                                "}}\n[[kernel]]\nsource = 'k.cu'\nentry = '{}'\n{}",
                                name, keys));
    more.insert(more.begin(), {"sweep", "s.toml"});
    return kjit(more);
  }

  const std::string launch_ = "grid = 'N'\nblock = 256\nargs = ['y', 'i32(5)']\n";
};

TEST_F(Attributes, ReachTheDriverAndFollowParameters) {
  const Finished finished = sweep_with(
      launch_ + "params.P = [0, 1]\npdl = 'P'\ncooperative = 'not P'\ncarve_out = '25 + 50 * P'");
  EXPECT_THAT(finished.out, ::testing::ContainsRegex("P=1 [^\n]*pdl chain"));
  EXPECT_THAT(finished.out, Not(::testing::ContainsRegex("P=0 [^\n]*pdl chain")));
  EXPECT_THAT(
      calls(),
      AllOf(HasSubstr("launch k cooperative carve-out 25 stream"),
            ::testing::ContainsRegex("write_late[^\n]*\ncapture k pdl carve-out 75 stream")));
}

TEST_F(Attributes, AnOlderGpuLaunchesWithoutPdl) {
  set_environment("KJIT_CUDA_DOUBLE_MAJOR", "8");
  const Finished finished = sweep_with(launch_ + "pdl = true");
  EXPECT_THAT(finished.out, AllOf(HasSubstr("Best: k"), Not(HasSubstr("pdl"))));
}

TEST_F(Attributes, AGridTooLargeToCooperateIsPrunedAndNeverPicked) {
  EXPECT_THAT(sweep_with(launch_ + "cooperative = true", {"--set", "N=1057"}).out,
              HasSubstr("pruned k: a cooperative grid must be resident at once, but it has 1057 "
                        "blocks and the GPU holds 1056"));
  ASSERT_EQ(sweep_with(launch_ + "cooperative = true\npdl = 'N > 2'", {"--json", "r.json"}).status,
            0);
  ASSERT_EQ(kjit({"export", "r.json", "-o", "policy.hpp", "--force"}).status, 0);
  EXPECT_THAT(read_file("policy.hpp"), HasSubstr("1056"));

  ASSERT_EQ(kjit({"bundle", "r.json", "-o", "s.kjit", "--force"}).status, 0);
  EXPECT_EQ(client()
                .best(client().open_device(Backend::cuda).info(),
                      {.job = "s", .problem = "N=5", .cache = CacheMode::warm})
                .value()
                .steps.at(0)
                .geometry.pdl,
            true);
}

TEST_F(Attributes, AFaultInAGridThatSynchronisesGetsAHint) {
  EXPECT_THAT(sweep_with(launch_, {}, "crash").out, HasSubstr("add `cooperative = true`"));
  EXPECT_THAT(sweep_with(launch_ + "cooperative = true", {}, "crash").out,
              Not(HasSubstr("add `cooperative")));
}

TEST_F(Attributes, MistakesAreNamed) {
  EXPECT_THAT(sweep_with(launch_ + "early = 'y'").err, HasSubstr("'early' needs the key 'pdl'"));
  EXPECT_THAT(sweep_with(launch_ + "pdl = true\nearly = 'yy'").err, HasSubstr("unknown name 'yy'"));
  EXPECT_THAT(
      sweep_with("grid = 1\nblock = 1\nargs = ['z', 'i32(1)']\npdl = true\nearly = 'z'").err,
      HasSubstr("'z' cannot be in early; only"));
  EXPECT_THAT(sweep_with(launch_ + "carve_out = 101").out,
              HasSubstr("the carve-out 101 is not a percentage"));
  EXPECT_THAT(sweep_with(launch_ + "cooperative = true", {"--backend", "host"}).out,
              HasSubstr("cooperative launches need the cuda back end"));
  EXPECT_THAT(sweep_with(launch_, {"--backend", "host", "--objective", "energy"}).err,
              HasSubstr("needs an NVIDIA GPU"));
  EXPECT_THAT(sweep_with(launch_, {"--objective", "energy"}).err, HasSubstr("no energy counter"));
}

// The double draws a watt for each thread of a block. The bounds are wide, because a busy machine
// sees the counter's steps late.
TEST_F(Attributes, EnergyCanPreferTheSlowerConfiguration) {
  ASSERT_EQ(::symlink("libcuda.so.1", path("driver/libnvidia-ml.so.1").c_str()), 0);
  const Finished finished = sweep_with(
      "configs = [{ WATTS = 400, US = 100 }, { WATTS = 100, US = 200 }]\ngrid = 1\nblock = "
      "'WATTS'\nargs = ['y', 'i32(US)']",
      {"--objective", "energy", "--json", "r.json"});
  EXPECT_THAT(finished.out,
              ::testing::ContainsRegex("Best: k WATTS=100 US=200, [0-9.]+ mJ in 200.0 us"));
  const Json problem = Json::parse(read_file("r.json"))["problems"][0];
  EXPECT_NEAR(problem["results"][0]["joules"]["value"], 0.04, 0.004);
  EXPECT_NEAR(problem["results"][1]["joules"]["value"], 0.02, 0.002);
  EXPECT_EQ(problem["results"][0]["tied_with_best"], false);
  EXPECT_EQ(problem["conditions"]["max_clock_mhz"], 1234);  // NVML found it under a MIG UUID
}

TEST_F(Attributes, AParameterForAnotherBackEndsOptionsIsNotCalledMissing) {
  const std::string swept = launch_ + "params.R = [32, 64]\n";
  const auto warns = [&](const std::string& keys) {
    const Finished finished = sweep_with(keys, {"--backend", "host"});
    return (finished.out + finished.err).find("is a parameter missing") != std::string::npos;
  };
  EXPECT_TRUE(warns(swept));
  EXPECT_TRUE(warns(swept + "options.cuda = '--maxrregcount=32'"));
  EXPECT_FALSE(warns(swept + "options.cuda = '--maxrregcount={R}'"));
}

TEST_F(Attributes, OptionsTakeParametersAndTheFilesThatTheyNameAreInputs) {
  write("in/k.cu",
        "__global__ void k(float* y) { float v[40]; for (int i = 0; i < 40; ++i) v[i] = y[i * i]; "
        "__syncthreads(); for (int i = 0; i < 40; ++i) y[i] = v[39 - i]; }");
  const auto registers = [&](const std::string& option) {
    write("in/s.toml",
          fmt::format(
              "buffers.y = {{ type = 'f32', count = 64 }}\nkernel = {{ source = 'k.cu', entry = "
              "'k', grid = 1, block = 1, args = ['y'], params.R = [32], options = '{}' }}",
              option));
    const Finished finished =
        kjit({"sweep", "in/s.toml", "--compile-only", "--arch", "sm_90", "--json", "-"});
    EXPECT_EQ(finished.status, 0) << finished.err;
    return Json::parse(finished.out)["problems"][0]["results"][0].value("registers", 0);
  };
  EXPECT_EQ(registers("--maxrregcount={R}"), 32);
  for (const int limit : {24, 32, 24}) {
    write("in/ptxas.txt", fmt::format("--maxrregcount={}", limit));
    EXPECT_EQ(registers("-Xptxas=--options-file=ptxas.txt"), limit);
  }
}

TEST_F(Attributes, ASweptOptionThatIsRefusedFailsOnlyItsOwnConfigurations) {
  write("in/k.cu", "constexpr int width = 1;\n__global__ void k(float* y) { *y = 1; }");
  const auto compile = [&](const std::string& keys) {
    write("in/s.toml",
          fmt::format("buffers.y = {{ type = 'f32', count = 1 }}\nkernel = {{ source = 'k.cu', "
                      "entry = 'k', grid = 1, args = ['y'], params.S = [17, 18], {} }}",
                      keys));
    return kjit({"sweep", "in/s.toml", "--compile-only", "--arch", "sm_90", "--json", "-"});
  };
  for (const char* block : {"block = 1", "block = 'W', constants.W = 'width'"}) {
    const Finished swept = compile(fmt::format("options = '-std=c++{{S}}', {}", block));
    ASSERT_EQ(swept.status, 0) << swept.err;
    const Json results = Json::parse(swept.out)["problems"][0]["results"];
    EXPECT_EQ(results[0]["status"], "compiled");
    EXPECT_EQ(results[1]["status"], "compile_error");
    EXPECT_THAT(results[1].value("message", ""), HasSubstr("std"));
    EXPECT_EQ(compile(fmt::format("options = '-std=c++18', {}", block)).status, 2);
  }
}

}  // namespace
}  // namespace kjit::test
