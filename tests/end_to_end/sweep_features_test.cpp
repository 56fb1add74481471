#include <fmt/core.h>

#include "base/process.hpp"
#include "tests/support/npy_file.hpp"
#include "tests/support/sweeping.hpp"

namespace kjit::test {
namespace {

class SweepFeatures : public Sweeping {
 protected:
  SweepFeatures() {
    write("k.cu", R"(
      #define TILE(n) (16 * (n))
      __constant__ float factor[1];
      struct Span { const float* data; int size; };
      template <int N> __global__ void scale(float* y, Span x, float* copy) {
        __shared__ volatile float staged[TILE(N)];
        const int i = blockIdx.x * TILE(N) + threadIdx.x;
        if (i >= x.size) return;
        staged[threadIdx.x] = factor[0] * x.data[i];
        y[i] = staged[threadIdx.x];
        if (copy) copy[i] = y[i];
      }
      __global__ void times(float* y, const float* x, float by) { y[threadIdx.x] = by * x[threadIdx.x]; }
      __global__ void reverse(float* y, const float* x) { y[blockDim.x - 1 - threadIdx.x] = x[threadIdx.x]; })");
  }

  // After buffers x and y of 100 floats.
  Json sweep_text(const std::string& text, int status = 0) const {
    return sweep(write("k.toml", R"(
      [buffers]
      x = { type = "f32", count = 100 }
      y = { type = "f32", count = 100, role = "out" }
      )" + text),
                 {"--cache", "warm"}, status);
  }

  static std::string times(const std::string& by, const std::string& x = "x") {
    return fmt::format(
        "\nsource = 'k.cu'\nentry = 'times'\ngrid = 1\nblock = 100\nargs = ['y', '{}', "
        "'f32({})']\n",
        x, by);
  }
};

TEST_P(SweepFeatures, ConstantsStructsSymbolsNullsAndLimitsWorkTogether) {
  const Json results = sweep_text(R"toml(
    two = { type = "f32", count = 1, fill = "constant(2)" }
    copy = { type = "f32", count = "tile * blocks", role = "scratch" }
    [[kernel]]
    source = "k.cu"
    entry = "scale<{N}>"
    configs = [{ N = 1, COPY = true }, { N = 2, COPY = false }, { N = 4, COPY = false }, { N = 8, COPY = false }]
    constants = { tile = "TILE({N})" }
    derive = { blocks = "ceil_div(100, tile)" }
    where = "tile != 64"
    require = "shared_bytes <= 256"
    grid = "blocks"
    block = "tile"
    symbols = { factor = "two" }
    args = ["y", ["x", "i32(100)"], "copy if COPY else null"]
    [reference])toml" + times("2") +
                                  "backend = 'host'\nexact = true");
  EXPECT_THAT(column(results, "status"), ElementsAre("ok", "ok", "pruned"));
  EXPECT_EQ(results["problems"][0]["results"][0]["blocks"], 7);
  EXPECT_THAT(column(results, "message")[2], HasSubstr("shared_bytes=512"));
  EXPECT_EQ(results["compiled"], 4);
}

TEST_P(SweepFeatures, SetUpsAndSeveralStepsMakeOneArm) {
  const Json results = sweep_text(R"toml(
    reversed = { type = "f32", count = 100 }
    between = { type = "f32", count = 100, role = "scratch" }
    [[kernel]]
    name = "two_steps"
    source = "k.cu"
    params = { BY = [3, 4] }
    setup = { entry = "reverse", grid = 1, block = 100, args = ["reversed", "x"] }
    launch = [{ entry = "times", grid = 1, block = 100, args = ["between", "reversed", "f32(BY)"] },
              { entry = "reverse", grid = 1, block = 100, args = ["y", "between"] }]
    [reference])toml" + times("3"));
  EXPECT_THAT(column(results, "status"), ElementsAre("ok", "wrong"));
}

TEST_P(SweepFeatures, InputsAndReferencesComeFromNpyFiles) {
  std::vector<double> values(100, 1.5);
  values[0] = 1;
  write("in.npy", npy_file("<f8", "(10, 10)", values));
  for (double& value : values) value *= 2;
  write("out.npy", npy_file("<f8", "(100,)", values));
  const Json results = sweep_text(
      "given = { type = 'f32', fill = \"npy('in.npy')\" }\n[[kernel]]\nparams.BY = [2, 3]" +
      times("BY", "given") + "[reference]\nnpy.y = 'out.npy'\nexact = true");
  EXPECT_THAT(column(results, "status"), ElementsAre("ok", "wrong"));
  EXPECT_EQ(results["problems"][0]["results"][1]["findings"][0]["max_error"], 1.5);
}

TEST_P(SweepFeatures, KernelsWithTheirOwnReferencesAreComparedButNotRanked) {
  const Json problem = sweep_text("[[kernel]]\nname = 'a'" + times("2") + "[kernel.reference]" +
                                  times("2") + "[[kernel]]\nname = 'b'" + times("3") +
                                  "[kernel.reference]" + times("3"))["problems"][0];
  EXPECT_TRUE(problem["best"].is_null());
  EXPECT_EQ(problem["best_by_kernel"].size(), 2U);
  const Json& ratio = problem["comparisons"].at(0)["ratio"];
  EXPECT_LE(ratio["low"], ratio["value"]);
  EXPECT_LE(ratio["value"], ratio["high"]);
}

TEST_P(SweepFeatures, AUsersLibraryIsABaselineThatCannotWin) {
  write("baseline.cpp", R"(
    #include <cstring>
    #include <dlfcn.h>
    extern "C" int copy(void** arguments, void* stream) {
      void* to = *static_cast<void**>(arguments[0]);
      void* from = *static_cast<void**>(arguments[1]);
      if (!stream) return !std::memcpy(to, from, 400);
      using Copy = int(void*, void*, size_t, void*);
      return reinterpret_cast<Copy*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemcpyDtoDAsync_v2"))(to, from, 400, stream);
    })");
  ASSERT_EQ(run_and_capture(
                {{find_program("c++"), "-shared", "-fPIC", "baseline.cpp", "-o", "baseline.so"}})
                .status,
            0);
  const Json results = sweep_text(
      "[[kernel]]\nrole = 'baseline'\nlibrary = 'baseline.so'\nentry = 'copy'\nargs = ['y', "
      "'x']\n[[kernel]]" +
      times("1") + "[reference]" + times("1"));
  EXPECT_THAT(column(results, "status"), ElementsAre("ok", "ok"));
  EXPECT_EQ(results["problems"][0]["best"]["kernel"], "times");
  EXPECT_EQ(results["problems"][0]["comparisons"][0]["kernel"], "copy");
}

TEST_P(SweepFeatures, CublasAndCublasLtAgreeWithAKernelOrAreSkipped) {
  write("gemm.cu", R"(
    #include <cuda_bf16.h>
    #include <cuda_fp16.h>
    #include <cuda_fp8.h>
    template <class T, bool TA, bool TB> __global__ void gemm(float* c, const T* a, const T* b, int M, int N, int K) {
      const int m = blockIdx.x, n = threadIdx.x;
      float sum = 0;
      for (int k = 0; k < K; ++k) sum += float(a[TA ? k * M + m : m * K + k]) * float(b[TB ? n * K + k : k * N + n]);
      c[m * N + n] = sum;
    })");
  const std::string arguments = "args = ['c', 'a', 'b', 'i32(32)', 'i32(48)', 'i32(64)'";
  const std::string kernel =
      "source = 'gemm.cu'\nentry = \"gemm<{T}, {OP in ['tn', 'tt']}, {OP in ['nt', 'tt']}>\"\ngrid "
      "= 32\nblock = 48\n" +
      arguments + "]\n";
  const Json results = sweep(
      write("gemm.toml", R"(
    problem = [{ T = ["half"], OP = ["nn", "nt", "tn", "tt"] }, { T = ["float", "__nv_bfloat16", "__nv_fp8_e4m3"], OP = ["nt"] }]
    [buffers]
    a = { type = "{T}", shape = [32, 64] }
    b = { type = "{T}", shape = [64, 48] }
    c = { type = "f32", shape = [32, 48], role = "out" }
    [[kernel]]
    )" + kernel +
                             "[[kernel]]\nname = 'lt'\nrole = 'baseline'\nlibrary = "
                             "'cublaslt'\nentry = 'gemm_{OP}'\nparams.ALGORITHM = [0, 99]\n" +
                             arguments +
                             ", 'i32(ALGORITHM)']\n[[kernel]]\nrole = 'baseline'\nlibrary = "
                             "'cublas'\nwhere = \"T != '__nv_fp8_e4m3'\"\nentry = 'gemm_{OP}'\n" +
                             arguments + "]\n[reference]\natol = 1e-2\n" + kernel));
  const char* library = GetParam() == Backend::cuda ? "ok" : "skipped";
  for (std::size_t problem = 0; problem < 6; ++problem) {
    EXPECT_THAT(column(results, "status", problem), ElementsAre("ok", library, "skipped", library))
        << results["problems"][problem];
  }
  EXPECT_THAT(column(results, "status", 6), ElementsAre("ok", library, "skipped"))
      << results["problems"][6];
}

KJIT_FOR_EACH_DEVICE(SweepFeatures);

class Hopper : public Sweeping {
  void SetUp() override {
    Sweeping::SetUp();
    if (!IsSkipped() && device().info().arch != "sm_90a") GTEST_SKIP() << "this needs a Hopper GPU";
  }
};

// The kernel traps unless its map and its pointer show the same copy of the buffer.
TEST_P(Hopper, TensorMapsRotateWithTheirBuffersAndClustersLaunch) {
  write("tma.cu", R"ptx(
    #include <cuda.h>
    __global__ void tile(float* y, const __grid_constant__ CUtensorMap map, float* x) {
      __shared__ alignas(128) float staged[8][32];
      __shared__ alignas(8) unsigned long long arrived;
      const unsigned barrier = __cvta_generic_to_shared(&arrived);
      unsigned cluster_blocks, done = 0;
      asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(cluster_blocks));
      if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier) : "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 1024;" ::"r"(barrier));
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {32, %2}], [%3];"
                     ::"r"(unsigned(__cvta_generic_to_shared(staged))), "l"(&map), "r"(8 * blockIdx.x), "r"(barrier) : "memory");
      }
      __syncthreads();
      while (!done) asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p;}" : "=r"(done) : "r"(barrier) : "memory");
      float& own = x[(8 * blockIdx.x + threadIdx.x / 32) * 4096 + 32 + threadIdx.x % 32];
      if (staged[threadIdx.x / 32][threadIdx.x % 32] != own || cluster_blocks != 2) __trap();
      y[256 * blockIdx.x + threadIdx.x] = own;
      own += 1;
    }
    __global__ void plain(float* y, float* x) {
      y[256 * blockIdx.x + threadIdx.x] = x[(8 * blockIdx.x + threadIdx.x / 32) * 4096 + 32 + threadIdx.x % 32]++;
    })ptx");
  const Json results = sweep(write("tma.toml", R"(
    [buffers]
    x = { type = "f32", shape = [1024, 4096], role = "inout" }
    y = { type = "f32", shape = [1024, 32], role = "out" }
    [[kernel]]
    source = "tma.cu"
    entry = "tile"
    grid = 128
    block = 256
    cluster = 2
    args = ["y", { tensor_map = "x", shape = [1024, 4096], box = [8, 32] }, "x"]
    [reference]
    source = "tma.cu"
    entry = "plain"
    grid = 128
    block = 256
    args = ["y", "x"]
    exact = true)"),
                             {});
  const Json& problem = results["problems"][0];
  EXPECT_EQ(problem["results"][0]["status"], "ok") << problem;
  EXPECT_GT(problem["results"][0]["copies"], 1);
  EXPECT_GT(problem["results"][0]["occupancy"], 0);
  EXPECT_THAT(problem["results"][0]["flags"][0], HasSubstr("starved grid: 128 blocks"));
  EXPECT_GT(problem["conditions"]["max_clock_mhz"], 0);
}

INSTANTIATE_TEST_SUITE_P(Gpu, Hopper, ::testing::Values(Backend::cuda),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace kjit::test
