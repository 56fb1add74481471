#include <fmt/core.h>

#include "tools/init/skeleton.hpp"

#include "base/files.hpp"
#include "tests/support/sweeping.hpp"

namespace kjit::test {
namespace {

TEST(Signatures, AreFoundAmongAttributesNamespacesAndDeclarations) {
  const init::SourceOutline outline = init::outline_source(R"*(
    #ifndef TILE
    #define TILE 16
    #endif
    // __global__ void commented(int n) {}
    __global__ void declared(int);
    namespace a::b { namespace {
    template <class T, int N = (3 > 2 ? 4 : 5), bool B = false>
    static __global__ void __launch_bounds__(N * 32, 1)
    first(T* __restrict__ const out, const std::pair<int, float>* in, unsigned long long, float w[4]) { if (1) { ROWS; } }
    } }
    template __global__ void a::b::first<float>(float*, const void*, unsigned long long, float*);
    extern "C" __global__ void second(void) {})*");
  const auto spell = [](const std::vector<cxx::Parameter>& all) {
    return join(all, "; ", [](const cxx::Parameter& one) {
      return fmt::format("{}{}{}|{}|{}", one.is_const ? "const " : "", one.type,
                         std::string(one.pointers, '*'), one.name, one.fallback);
    });
  };
  ASSERT_EQ(outline.kernels.size(), 2U);
  EXPECT_EQ(outline.kernels[0].name, "a::b::first");
  EXPECT_EQ(spell(outline.kernels[0].templates), "typename|T|; int|N|(3>2?4:5); bool|B|false");
  EXPECT_EQ(spell(outline.kernels[0].arguments),
            "T*|out|; const std::pair<int,float>*|in|; unsigned long long||; float*|w|");
  EXPECT_EQ(outline.kernels[1].name, "second");
  EXPECT_EQ(spell(outline.kernels[1].arguments) + spell(outline.kernels[1].templates), "");
  EXPECT_EQ(spell(outline.macros), "int|TILE|16");
  EXPECT_THAT(outline.undefined, ElementsAre("ROWS"));
}

using Init = Sweeping;

TEST_P(Init, GivesASweepThatRunsForASimpleKernel) {
  write("my kernels/axpy.cu", R"(
    template <typename T, int BLOCK> __global__ void axpy(T* y, const T* x, float a, size_t n) {
      const size_t i = blockIdx.x * BLOCK + threadIdx.x;
      if (i < n) y[i] += a * x[i];
    }
    __global__ void axpy_reference(float* y, const float* x, float a, size_t n) {
      const size_t i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) y[i] += a * x[i];
    })");
  EXPECT_EQ(kjit({"init", "my kernels/axpy.cu", "-o", "axpy.toml"}).status, 0);
  const Json results = sweep("axpy.toml", {"--set", "n=1000", "--cache", "warm"});
  EXPECT_THAT(column(results, "status"), ElementsAre("ok", "ok", "ok"));
  EXPECT_EQ(results["problems"][0]["best"]["checked"], true);

  write("axpy.toml", "[[kernel]] # mine");
  EXPECT_THAT(kjit({"init", "my kernels/axpy.cu", "-o", "axpy.toml"}).err, HasSubstr("--force"));
  EXPECT_EQ(read_file(path("axpy.toml")), "[[kernel]] # mine");
  EXPECT_THAT(kjit({"init", write("none.cu", "int x;")}).err, HasSubstr("no __global__ function"));
}

TEST_P(Init, TakesABuildsFlagsAndListsTheMembersOfAStructFromAHeader) {
  write("include/params.h", R"(
    struct Scale { float factor; char sign; };
    struct Params { const float *x, *bias; float* y; Scale scale; bool twice; int n; };)");
  write("src/k.cu", R"(
    #include <params.h>
    #ifndef BIAS
    #define BIAS 0
    #endif
    static_assert(BIAS == 3 && THREADS == 64);
    namespace ops::detail {
    __global__ void scale(Params p) {
      const int i = blockIdx.x * THREADS + threadIdx.x;
      if (i < p.n) p.y[i] = p.scale.factor * p.x[i] + BIAS;
    }
    }
    namespace a { __global__ void copy() {} }
    namespace b { __global__ void copy() {} })");
  ASSERT_EQ(
      kjit({"init", "src/k.cu", "--kernel", "scale", "-Iinclude", "-DBIAS=3", "-D", "THREADS=64"})
          .status,
      0);
  EXPECT_THAT(
      read_file("src/k.toml"),
      AllOf(
          HasSubstr(R"(include_dirs = ["../include"])"),
          HasSubstr(
              R"*([["x", "bias", "y", "f32(1)", "i8(1)", "u8(0)", "u8(0)", "u8(0)", "bool(1)", "i32(n)"]])*"),
          HasSubstr(R"(bias = { type = "f32", count = "n" })"), Not(HasSubstr("does not define"))));
  EXPECT_THAT(
      column(sweep("src/k.toml", {"--set", "n=100", "--set", "THREADS=64", "--cache", "warm"}),
             "status"),
      ElementsAre("ok"));
  EXPECT_THAT(kjit({"init", "src/k.cu", "--kernel", "copy"}).err,
              HasSubstr("could be a::copy or b::copy"));
  EXPECT_THAT(kjit({"init", "src/k.cu", "-I", "typo"}).err, HasSubstr("no such folder"));
  write("if.cu", "struct P { float* y;\n#if B\nint b;\n#endif\n}; __global__ void k(P p) {}");
  ASSERT_EQ(kjit({"init", "if.cu"}).status, 0);
  EXPECT_THAT(read_file("if.toml"), HasSubstr("Fill in p"));
}

TEST_P(Init, CopesWithAwkwardNamesAndTypes) {
  write("k.cu", R"(
    __global__ void scale_naive(const double* in, double* out, double a, int name) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < name) out[i] = a * in[i];
    }
    template <class T = double, int BLOCK_M = 2, int NT = 32>
    __global__ void __launch_bounds__(NT) scale(const T* x, T* y, T a, int name) {
      const int i = blockIdx.x * NT + threadIdx.x;
      if (i < name) y[i] = a * x[i];
    })");
  kjit({"init", "k.cu"});
  const Json results =
      sweep("k.toml", {"--set", "name_=1000", "--set", "NT=64", "--cache", "warm"});
  EXPECT_EQ(results["problems"][0]["best"]["checked"], true);
}

TEST_P(Init, TakesTheLaunchFromTheFileAndNeverSweepsAFunction) {
  const std::string text = read_file(case_file("diagnosis/launch-site/k.cu"));
  kjit({"init", write("k.cu", text)});
  EXPECT_THAT(
      read_file(path("k.toml")),
      AllOf(HasSubstr("grid = [\"tokens\"]\nblock = [\"256\"]"),
            HasSubstr(R"(FN = ["twice<float>"])"),
            HasSubstr(
                "# launcher = \"run\"\n# args = [\"out\", \"in_\", \"i32(tokens)\", \"i32(d)\"]")));
  EXPECT_THAT(column(sweep("k.toml", {"--set", "tokens=2", "--cache", "warm"}), "status"),
              ElementsAre("ok"));
  EXPECT_THAT(
      kjit({"init", write("bare.cu", text.substr(0, text.find("void run"))), "-o", "-"}).out,
      HasSubstr(R"(FN = ["FILL_IN_FN"])"));
}

TEST_P(Init, FollowsTheHostsVariablesToALaunch) {
  write("k.cu", R"(
    #define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
    constexpr int ROWS = 2;
    template <int WIDE> __global__ void copy(float* y, const float* x, int height, int width) {
      const int row = blockIdx.y * ROWS + threadIdx.y, column = blockIdx.x * WIDE + threadIdx.x;
      if (row < height && column < width) y[row * width + column] = x[row * width + column];
    }
    void run(torch::Tensor y, torch::Tensor x) {
      int m = x.size(0), n = x.size(1);
      n = n * 2;
      constexpr int threads = 32;
      dim3 block(threads, ROWS), grid((n + block.x - 1) / block.x, CEIL_DIV(m, ROWS));
      if (m > 0) {
        copy<threads><<<grid, block, threads * sizeof(float), stream()>>>(y.data_ptr<float>(), x.data_ptr<float>(), m, (int)n);
      }
    })");
  EXPECT_THAT(
      kjit({"init", "k.cu", "-o", "-"}).out,
      AllOf(HasSubstr(R"*(entry = "copy<{threads}>")*"),
            HasSubstr(R"*(grid = ["((n * 2) + threads - 1) // threads", "ceil_div(m, 2)"])*"),
            HasSubstr(R"(block = ["threads", "2"])"), HasSubstr(R"(shared_bytes = "threads * 4")"),
            HasSubstr(R"*("i32(m)", "i32((n * 2))"])*"), HasSubstr("threads = [32]"),
            Not(HasSubstr("launcher"))));
}

TEST_P(Init, ReadsSizesThatAreAssignedByAxisAndKeepsBuffersOfOtherTypesApart) {
  write("k.cu", R"(
    #define WIDE (2 * 16)
    __global__ void floats(float* x, int rows) { x[blockIdx.y * WIDE + threadIdx.x] = rows; }
    __global__ void doubles(double* x, int rows) {}
    void run(float* x, int rows) {
      dim3 block, grid(3, 5);
      block.x = WIDE;
      block.z = 2;
      grid.y = rows;
      floats<<<grid, block>>>(x, rows);
    })");
  EXPECT_THAT(kjit({"init", "k.cu", "-o", "-"}).out,
              AllOf(HasSubstr(R"(grid = ["3", "rows"])"),
                    HasSubstr(R"*(block = ["((2 * 16))", "1", "2"])*"),
                    HasSubstr(R"(x_f64 = { type = "f64")"), Not(HasSubstr("does not define"))));
}

KJIT_FOR_EACH_DEVICE(Init);

}  // namespace
}  // namespace kjit::test
