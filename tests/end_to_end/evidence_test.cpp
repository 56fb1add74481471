#include <array>

#include "tests/support/npy_file.hpp"
#include "tests/support/sweeping.hpp"

namespace kjit::test {
namespace {

// Ops launch in the test's own process, so these run on `host`.
class Evidence : public Sweeping {
 protected:
  void SetUp() override {
    Sweeping::SetUp();
    write(
        "k.cu",
        R"(template <int STEP> __global__ void k(float* y, const float* x) { y[threadIdx.x] = 2.1f * x[threadIdx.x]; }
        __global__ void gather(float* y, const int* x) { y[threadIdx.x] = x[threadIdx.x]; })");
    write("r.cu",
          "__global__ void r(float* y, const float* x) { y[threadIdx.x] = 2 * x[threadIdx.x]; }");
    write("s.toml", R"*(cache = "warm"
        buffers.x = { type = "f32", count = 4, fill = "uniform(1, 9)" }
        buffers.y = { type = "f32", count = 4, role = "out" }
        kernel = { source = "k.cu", entry = "k<{STEP}>", params.STEP = [1, 4], grid = 1, block = 4, args = ["y", "x"] }
        reference = { source = "r.cu", entry = "r", grid = 1, block = 4, args = ["y", "x"], rtol = 0.06 })*");
  }

  void edit(const std::string& file, const std::string& from, const std::string& to) const {
    const std::string text = read_file(path(file));
    ASSERT_THAT(text, HasSubstr(from));
    write(file, replace_all(text, from, to));
  }

  void tune(int status = 0) const { write("r.json", sweep("s.toml", {}, status).dump()); }

  // Why an op will not launch; empty if it will.
  static std::string refusal(Tuning tuning = Tuning::never) try {
    Client::op("s.toml", {.backend = Backend::host, .tuning = tuning}).plan({});
    return "";
  } catch (const Error& error) {
    return error.what();
  }

  std::string bundle_refusal() const {
    return kjit({"bundle", "r.json", "-o", "s.kjit", "--force"}).err;
  }

  void expect_expired() const {
    EXPECT_THAT(refusal(), HasSubstr("run the sweep"));
    EXPECT_THAT(bundle_refusal(), HasSubstr("its reference, a tolerance or its data has changed"));
  }

  // As if the results were from a GPU.
  std::string export_refusal(const std::string& compiler) const {
    Json results = Json::parse(read_file(path("r.json")));
    results["device"]["backend"] = "cuda";
    for (Json& result : results["problems"][0]["results"]) result["compiler"] = compiler;
    return kjit({"export", write("gpu.json", results.dump()), "-o", "s.hpp"}).err;
  }
};

TEST_P(Evidence, ExpiresWithTheReferenceItsToleranceOrTheData) {
  tune();
  edit("r.cu", "__global__", "// A comment.\n__global__");
  edit("s.toml", "cache =", "seed = 5\ncache =");
  EXPECT_EQ(refusal() + bundle_refusal(), "");
  for (const auto& [file, from, to] : {std::array<std::string, 3>{"r.cu", "2 *", "3 *"},
                                       {"s.toml", "rtol = 0.06", "rtol = 0.01"},
                                       {"s.toml", "uniform(1, 9)", "uniform(1, 99)"},
                                       {"s.toml", "reference =", "# reference ="}}) {
    SCOPED_TRACE(to);
    edit(file, from, to);
    expect_expired();
    edit(file, to, from);
    EXPECT_EQ(refusal(), "");
  }
}

TEST_P(Evidence, ExpiresWithTheContentsOfADataFile) {
  write("x.npy", npy_file<float>("<f4", "(4,)", {1, 2, 4, 8}));
  edit("s.toml", "uniform(1, 9)", "npy('x.npy')");
  tune();
  EXPECT_EQ(refusal() + bundle_refusal(), "");
  write("x.npy", npy_file<float>("<f4", "(4,)", {1, 2, 4, 9}));
  expect_expired();
}

TEST_P(Evidence, AWinnerWithNoReferenceIsNotServedOnceThereIsOne) {
  edit("s.toml", "reference =", "# reference =");
  tune();
  EXPECT_EQ(refusal(), "");
  edit("s.toml", "# reference =", "reference =");
  expect_expired();
}

TEST_P(Evidence, ACheckThatProvesNothingFailsAndItsWinnerGoesNowhere) {
  edit("s.toml", "rtol = 0.06", "atol = 100");
  tune(1);
  sweep("s.toml", {"--check-only"}, 1);
  EXPECT_THAT(refusal(), HasSubstr("run the sweep"));
  EXPECT_THAT(refusal(Tuning::if_unserved), HasSubstr("writes zeros would pass"));
  EXPECT_FALSE(client().best(device().info(), {.job = "s", .cache = CacheMode::warm}));
  EXPECT_THAT(kjit({"bundle", "r.json", "-o", "s.kjit"}).err, HasSubstr("not checked"));
  EXPECT_THAT(export_refusal("nvcc"), HasSubstr("proves nothing"));
  EXPECT_EQ(bundle_refusal(), "");
}

TEST_P(Evidence, AKernelIsNoReferenceForItselfUnlessItsParametersAreFixed) {
  edit("s.toml", R"("r.cu", entry = "r")", R"("k.cu", entry = "k<{STEP}>")");
  EXPECT_THAT(column(sweep("s.toml", {}, 1), "message"),
              ::testing::Each(HasSubstr("the reference is this very launch")));
  edit("s.toml", R"("k<{STEP}>", grid)", R"("k<1>", grid)");
  EXPECT_THAT(column<bool>(sweep("s.toml", {}), "checked"), ElementsAre(true, true));
}

TEST_P(Evidence, ABufferMustHaveItsPointersType) {
  edit("s.toml", R"(entry = "k<{STEP}>")", R"(entry = "gather")");
  EXPECT_THAT(column(sweep("s.toml", {}, 1), "message"),
              ::testing::Each(HasSubstr("'x' has the type f32, but the kernel takes i32")));
}

TEST_P(Evidence, AHeaderIsForTheCompilerThatWasChecked) {
  tune();
  EXPECT_EQ(export_refusal("nvcc"), "");
  EXPECT_THAT(export_refusal("nvrtc"), HasSubstr("--compiler nvcc"));
  EXPECT_THAT(export_refusal("hiprtc"), HasSubstr("--compiler hipcc"));
}

// V=4 is far faster, and drops the tail.
class FailureElsewhere : public Sweeping {
 protected:
  std::string file(const std::string& name, const std::string& more = "") const {
    write("k.cu", R"(template <int V> __global__ void k(volatile float* y, const float* x, int n) {
        for (int again = 0; again < (V == 1 ? 200 : 1); ++again)
          for (int i = 0; i < n / V * V; ++i) y[i] = 2 * x[i];
      })");
    return write(name, R"*(cache = "warm"
        problem.N = [61, 64]
        buffers = { x = { type = "f32", count = "N" }, y = { type = "f32", count = "N", role = "out" } }
        reference = { source = "k.cu", entry = "k<1>", grid = 1, block = 1, args = ["y", "x", "i32(N)"] }
        [kernel]
        source = "k.cu"
        entry = "k<{V}>"
        params.V = [1, 4]
        grid = 1
        block = 1
        args = ["y", "x", "i32(N)"]
        )*" + more);
  }

  static std::string pick(const Op& op, int n) { return op.plan({{"N", n}}).params().at(0).value; }
  static Op stored(const std::string& name) {
    return Client::op(name, {.backend = Backend::host, .tuning = Tuning::never});
  }
};

TEST_P(FailureElsewhere, OutlivesAnotherJobsSweepAndEndsWhenAConditionRulesItOut) {
  sweep(file("a.toml"), {});
  sweep(file("b.toml"), {});
  EXPECT_EQ(pick(stored("a.toml"), 64), "4");
  EXPECT_EQ(pick(stored("a.toml"), 68), "1");
  sweep(file("a.toml", "where = 'N % V == 0'"), {});
  EXPECT_EQ(pick(stored("a.toml"), 68), "4");
}

TEST_P(FailureElsewhere, CountsInEveryPartOfABundle) {
  for (const std::string n : {"61", "64"})
    write(n + ".json", sweep(file("a.toml"), {"--set", "N=" + n}).dump());
  ASSERT_EQ(kjit({"bundle", "64.json", "61.json", "-o", "a.kjit", "--force"}).status, 0);
  EXPECT_EQ(pick(Op::load("a.kjit"), 64), "4");
  EXPECT_EQ(pick(Op::load("a.kjit"), 65), "1");
}

INSTANTIATE_TEST_SUITE_P(Cpu, FailureElsewhere, ::testing::Values(Backend::host),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Cpu, Evidence, ::testing::Values(Backend::host),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace kjit::test
