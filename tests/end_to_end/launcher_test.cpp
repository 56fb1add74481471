#include <fmt/core.h>

#include "base/process.hpp"
#include "tests/support/sweeping.hpp"

namespace kjit::test {
namespace {

using ::testing::Each;

class Launchers : public Sweeping {
 protected:
  void SetUp() override {
    Sweeping::SetUp();
    if (GetParam() == Backend::cuda && !IsSkipped())
      require_compiler(Backend::cuda, CompilerKind::nvcc);
  }

  // Each body should leave 2 * x in y.
  std::string sweep_file(const std::vector<std::string>& bodies,
                         const std::string& reference = "twice<<<4, 64>>>(y, x);") const {
    std::string source = R"(#include <cuda_runtime.h>
      #include <stdexcept>
      __constant__ float factor;
      template <class T> __global__ void twice(T* y, const T* x) { int i = blockIdx.x * 64 + threadIdx.x; y[i] = 2 * x[i]; }
      __global__ void scale(float* y, const float* x) { int i = blockIdx.x * 64 + threadIdx.x; y[i] = factor * x[i]; }
      template <int WAY, class T> auto run(T* y, const T* x, size_t bytes, cudaStream_t stream = 0) {)";
    for (std::size_t i = 0; i < bodies.size(); ++i)
      source += fmt::format("\nif constexpr (WAY == {}) {{ {} }}", i, bodies[i]);
    write("k.cu",
          fmt::format("{}\n}}\nvoid right(float* y, const float* x) {{ {} }}", source, reference));
    return write("k.toml", fmt::format(R"*(
      buffers = {{ x = {{ type = "f32", count = 256 }}, y = {{ type = "f32", count = 256, role = "out" }} }}
      reference = {{ source = "k.cu", launcher = "right", args = ["y", "x"] }}
      [[kernel]]
      source = "k.cu"
      launcher = "run<{{WAY}}>"
      args = ["y", "x", "i32(1024)", "stream"]
      params.WAY = "range({})")*",
                                       bodies.size()));
  }
};

TEST_P(Launchers, TheCaseIsTunedCheckedAndStored) {
  const Json results = sweep(case_file("sources/launcher.toml"),
                             {"--set", "H=16", "--set", "W=512", "--cache", "warm"});
  EXPECT_THAT(column(results, "status"), ElementsAre("ok", "ok", "ok", "ok"));
  EXPECT_THAT(column<bool>(results, "checked"), Each(true));
  const std::optional<Tuned> best = client().best(
      device().info(), {.job = "launcher", .problem = "H=16 W=512", .cache = CacheMode::warm});
  EXPECT_TRUE(best.value().steps.at(0).kernel.info().is_launcher);
}

TEST_P(Launchers, DefaultStreamsSynchronisingAllocatingAndCopyingWork) {
  const Json results =
      sweep(sweep_file({"twice<<<4, 64, 0, stream>>>(y, x); cudaStreamSynchronize(stream);",
                        "T* t; cudaMalloc(&t, bytes); cudaMemset(t, 0, bytes); twice<T><<<dim3(4), "
                        "64>>>(t, x); cudaDeviceSynchronize();"
                        "cudaMemcpy(y, t, bytes, cudaMemcpyDeviceToDevice); cudaFree(t);",
                        "float two = 2; cudaMemcpyToSymbol(factor, &two, 4); scale<<<4, 64>>>(y, "
                        "x); return cudaGetLastError();"}),
            {});
  EXPECT_THAT(column(results, "status"), ElementsAre("ok", "ok", "ok"))
      << column(results, "message")[1];
  EXPECT_THAT(column<bool>(results, "checked"), Each(true));
}

TEST_P(Launchers, FailuresAreTheConfigurationsOwn) {
  const Json results = sweep(
      sweep_file({"twice<<<4, 64>>>(y, x);", "twice<<<3, 64>>>(y, x);", "twice<<<4, 2048>>>(y, x);",
                  "throw std::runtime_error(\"too wide\");", "return cudaErrorInvalidValue;"}));
  EXPECT_THAT(column(results, "status"),
              ElementsAre("ok", "wrong", "launch_error", "launch_error", "launch_error"));
  EXPECT_THAT(column(results, "message")[3], HasSubstr("too wide"));
  EXPECT_THAT(column(results, "message")[4], HasSubstr("returned status 1"));
}

TEST_P(Launchers, ACopyToTheHostIsNamedUnlessItIsInTheReference) {
  if (GetParam() == Backend::host) GTEST_SKIP() << "the host times a launcher as it runs";
  const std::string peeks =
      "float first; cudaMemcpy(&first, x, 4, cudaMemcpyDeviceToHost); twice<<<4, 64>>>(y, x);";
  const Json results = sweep(sweep_file({"twice<<<4, 64>>>(y, x);", peeks,
                                         "cudaStream_t own; cudaStreamCreate(&own); twice<<<4, 64, "
                                         "0, own>>>(y, x); cudaDeviceSynchronize();"},
                                        peeks));
  EXPECT_THAT(column(results, "status"), ElementsAre("ok", "launch_error", "launch_error"));
  EXPECT_THAT(column(results, "message"),
              ElementsAre("", HasSubstr("cudaMemcpy to the host"), HasSubstr("cudaStreamCreate")));
}

TEST_P(Launchers, BuffersAndStructsConvertButNotToAnotherFloatingType) {
  write("k.cu", R"(struct Pair { float a, b; };
    struct Shape { Pair* y; int n; };
    __global__ void k(Shape s, const Pair* x) { s.y[threadIdx.x] = x[threadIdx.x]; }
    void good(Shape s, const Pair* x, void* unused) { k<<<1, s.n>>>(s, x); }
    void bad(Shape s, const double* x, void* unused) {})");
  const Json results = sweep(write("k.toml", R"*(
    buffers = { x = { type = "f32", count = 8 }, y = { type = "f32", count = 8, role = "out" } }
    [[kernel]]
    name = "k"
    source = "k.cu"
    launcher = "{F}"
    args = [["y", "i32(4)"], "x", "null"]
    params.F = ["good", "bad"])*"));
  EXPECT_THAT(column(results, "status"), ElementsAre("ok", "compile_error"));
  EXPECT_THAT(column(results, "message")[1], HasSubstr("double"));
}

TEST_P(Launchers, KeysOfAKernelAreRefusedBesideOne) {
  const Finished finished =
      kjit({"sweep", write("k.toml", "[[kernel]]\nsource = 'k.cu'\nlauncher = 'run'\ngrid = 4")});
  EXPECT_THAT(finished.err, HasSubstr("k.toml:4:8: 'grid' is given beside a launcher"));
}

TEST_P(Launchers, ALibraryPathTakesParameters) {
  for (const int status : {0, 1}) {
    const std::string source =
        write("f.cpp", fmt::format(R"(extern "C" int f(void**, void*) {{ return {}; }})", status));
    ASSERT_EQ(run_and_capture({{find_program("c++"), "-shared", "-fPIC", source, "-o",
                                fmt::format("lib{}.so", status)}})
                  .status,
              0);
  }
  const Json results = sweep(
      write("k.toml", "[[kernel]]\nlibrary = 'lib{V}.so'\nentry = 'f'\nparams.V = [0, 1, 2]"));
  EXPECT_THAT(column(results, "message"),
              ElementsAre(::testing::_, HasSubstr("f returned 1"), HasSubstr("lib2.so")));
  EXPECT_EQ(column(results, "status")[0], "ok");
}

KJIT_FOR_EACH_DEVICE(Launchers);

}  // namespace
}  // namespace kjit::test
