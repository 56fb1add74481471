#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/files.hpp"
#include "base/text.hpp"
#include "daemon/backends/runtime_compiler_api.hpp"
#include "runtime/elf_file.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

std::vector<Variant> instances(const std::string& name, int count) {
  std::vector<Variant> variants;
  for (int i = 1; i <= count; ++i) variants.push_back({fmt::format("{}<{}>", name, i)});
  return variants;
}

std::string machine_code(const Kernel& kernel) {
  const runtime::ElfFile elf(kernel.binary());
  return std::string(elf.contents(elf.symbol(kernel.info().lowered_name).value()));
}

// Lets each child of `parent` map only `bytes` more than it has now.
void limit_memory_of_children(pid_t parent, rlim_t bytes) {
  for (const auto& process : std::filesystem::directory_iterator("/proc")) {
    std::string status;
    std::getline(std::ifstream(process.path() / "status"), status, '\0');
    if (!contains(status, fmt::format("\nPPid:\t{}\n", parent))) continue;
    rlim_t pages = 0;
    std::ifstream(process.path() / "statm") >> pages;
    const rlimit limit{pages * ::getpagesize() + bytes, RLIM_INFINITY};
    ASSERT_EQ(::prlimit(std::stoi(process.path().filename()), RLIMIT_AS, &limit, nullptr), 0);
  }
}

using Compiling = EachCompiler;

TEST_P(Compiling, TakesIntegersBooleansTypesAndMacrosAndReportsResources) {
  const Source source = Source::text(R"(
    namespace outer::inner {
    template <int Size, bool Twice, class Item> __global__ void k(Item* y, Item first, short index) {
      __shared__ Item tile[Size * (Twice ? 2 : 1) * T];
      tile[threadIdx.x] = first;
      __syncthreads();
      *y = tile[index];
    }})");
  const KernelInfo info = client()
                              .compile(source, "outer::inner::k", template_args(8, true, "double"),
                                       target(), {.defines = {{"T", "3"}}})
                              .info();
  EXPECT_EQ(info.lowered_name, "_ZN5outer5inner1kILi8ELb1EdEEvPT1_S2_s");
  EXPECT_EQ(info.shared_bytes, 384U);
  EXPECT_THAT(info.parameter_bytes, ElementsAre(8, 8, 2));
  EXPECT_EQ(info.registers > 0, GetParam() != Backend::host);
}

TEST_P(Compiling, TakesAnOrdinaryProgramWithItsHostCode) {
  write("a b é/util.h", "\xef\xbb\xbf" + replace_all(R"(#pragma once
#include <cstdio>
#include <vector>
#include <cuda.h>
#include <cublas_v2.h>
#define HD __host__ __device__
#define CHECK(call) do { if ((call) != cudaSuccess) { fprintf(stderr, "failed"); exit(1); } } while (0)
inline std::vector<float> zeros(size_t n) { return std::vector<float>(n); }
struct Span {
  float* data; uint size;
  HD float& operator[](uint i) const { return data[i]; }
  void release() { CHECK(cudaFree(data)); }
};
inline void wait() { CHECK(cudaDeviceSynchronize()); }
)",
                                                     "\n", "\r\n"));
  write("a b é/main.cu",
        "\xef\xbb\xbf"
        R"(#include <algorithm>
#include <cstdint>
#include <iostream>
#include <limits>
#include <type_traits>
#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
#include "util.h"
using namespace std;
cublasHandle_t handle;
std::vector<float> y = zeros(4);
template <class T, std::enable_if_t<std::is_floating_point<T>::value, int> = 0>
__global__ void scale(Span y, __half by, std::uint64_t n) {
  extern __shared__ float staged[];
  staged[0] = std::min<T>(std::numeric_limits<T>::max(), std::sqrt(float(n)));
  y[threadIdx.x] *= __half2float(by) * staged[0];
}
void scale(Span y) { scale<float><<<1, 32, 4>>>(y, __float2half(2), 4); wait(); }
int main(int argc, char** argv) { scale({y.data(), 4}); cout << y[0] << endl; }
)");
  EXPECT_THAT(client()
                  .compile(Source::file("a b é/main.cu"), "scale<float>", target())
                  .info()
                  .parameter_bytes,
              ElementsAre(16, 2, 8));
}

TEST_P(Compiling, DiagnosticsKeepTheUsersFileAndLinePastHostCode) {
  write("é dir/bad.h",
        "void launch() {\n  std::cout << 1;\n}\n__device__ int bad() { return in_header; }\n");
  write("é dir/k.cu",
        "#include <iostream>\n#include \"bad.h\"\nint main() {\n  k<<<1, 1>>>();\n}\n__global__ "
        "void k() { in_source(); }\n");
  const std::string log =
      client()
          .compile(Source::file("é dir/k.cu"), "k", target(), {.defines = {{"A", "1"}}})
          .outcome()
          .log;
  const bool is_nvrtc = GetParam() == Backend::cuda;
  EXPECT_THAT(log, AllOf(HasSubstr(path("é dir/bad.h") + (is_nvrtc ? "(4)" : ":4:")),
                         HasSubstr(path("é dir/k.cu") + (is_nvrtc ? "(6)" : ":6:"))));
  EXPECT_THAT(log, Not(HasSubstr("cout")));
}

TEST_P(Compiling, ImplicitHeadersByteOrderMarksAndVersionsAreAsWithNvcc) {
  write("marked.h", "\xef\xbb\xbf__device__ float lowest() { return -INFINITY; }\n");
  const Source source = Source::text(R"(
    #include <cuda.h>
    #include <hip/hip_runtime.h>
    #include "marked.h"
    #if defined(__CUDACC__) && CUDA_VERSION < 12000 || defined(__HIP__) && HIP_VERSION < 60000000
    #error the version is hidden
    #endif
    static_assert(std::numeric_limits<float>::infinity() > std::numeric_limits<float>::max());
    static_assert(std::numeric_limits<int8_t>::lowest() == -128 && INT_MAX == 2147483647);
    __global__ void k(float* y) { *y = lowest() + NAN; }
    int main() {
    #pragma unroll
      for (;;) k<<<1, 1>>>(nullptr), puts(__FILE__ __DATE__);
    })");
  const KernelInfo info = client().compile(source, "k", target()).info();
  EXPECT_EQ(info.log + info.warning, "");
}

TEST_P(Compiling, AMissingHeaderOrKernelIsAnError) {
  const KernelInfo header =
      client()
          .compile(Source::text("#include <mine.h>\n__global__ void k() {}"), "k", target())
          .outcome();
  EXPECT_EQ(header.error, ErrorCode::compile_error);
  EXPECT_THAT(header.log, HasSubstr("mine.h"));
  const Kernel kernel = client().compile(Source::text("__global__ void k() {}"), "other", target());
  EXPECT_THAT(error_of([&] { kernel.binary(); }).what(), HasSubstr("other"));
}

TEST_P(Compiling, InMemoryHeadersAndPreIncludesAreUsedAndKeyed) {
  const Source source =
      Source::text("#include \"dir/memory.h\"\n__global__ void k(Early, Late) {}");
  const auto sizes = [&](const std::string& late) {
    return client()
        .compile(source, "k", target(),
                 {.headers = {{"dir/memory.h", fmt::format("using Late = {};", late)}},
                  .pre_includes = {write("early.h", "using Early = short;")}})
        .info()
        .parameter_bytes;
  };
  EXPECT_THAT(sizes("int"), ElementsAre(2, 4));
  EXPECT_THAT(sizes("double"), ElementsAre(2, 8));
}

TEST_P(Compiling, OneBadVariantFailsAlone) {
  const Source source = Source::text(
      "template <int N> __global__ void k(int* y) { static_assert(N != 5, \"five\"); *y = N; }");
  const std::vector<Kernel> kernels = client().compile_all(source, instances("k", 8), target());
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    EXPECT_EQ(kernels[i].outcome().error, i == 4 ? ErrorCode::compile_error : ErrorCode::none);
    EXPECT_EQ(contains(kernels[i].outcome().log, "five"), i == 4);
  }
}

TEST_P(Compiling, AHangCostsOneRequestAndIsNotCached) {
  ASSERT_EQ(::mkfifo(path("stuck.h").c_str(), 0600), 0);
  const Source source = Source::text("#include \"stuck.h\"\n__global__ void k() {}");
  const KernelInfo hung =
      client()
          .compile(source, "k", target(), {.timeout = std::chrono::milliseconds(1500)})
          .outcome();
  EXPECT_EQ(hung.error, ErrorCode::compiler_crash);
  EXPECT_THAT(hung.log, HasSubstr("stopped after 1.5 s"));
  EXPECT_EQ(client().cache().stats().entries, 0U);
  std::filesystem::remove(path("stuck.h"));
  write("stuck.h", "");
  EXPECT_EQ(client().compile(source, "k", target()).outcome().error, ErrorCode::none);
}

KJIT_FOR_EACH_COMPILER(Compiling);

using Batching = EachCompiler;

TEST_P(Batching, VariantsShareAProgramYetKeepTheirOwnEntriesAndMachineCode) {
  const Source source = Source::file(project_file("kernel_sources/gemv/split_k.cu"));
  std::vector<Variant> variants;
  for (unsigned i = 0; i < 3 * client().status().compile_slots; ++i)
    variants.push_back({fmt::format("gemv<{}, {}, {}>", 1 + i / 4, 1 + i % 2, 1 + i / 2 % 2)});
  const std::vector<Kernel> together = client().compile_all(source, variants, target());
  for (const Kernel& kernel : together) kernel.info();
  EXPECT_LT(client().status().programs, variants.size());
  EXPECT_EQ(client().cache().stats().entries, variants.size());
  for (std::size_t i = 0; i < std::min<std::size_t>(together.size(), 6); ++i) {
    const Kernel alone =
        client().compile(source, variants[i].entry, target(), {.use_cache = false});
    EXPECT_TRUE(machine_code(together[i]) == machine_code(alone)) << variants[i].entry;
    EXPECT_EQ(together[i].info().registers, alone.info().registers);
  }
}

TEST_P(Batching, VariantsThatShareCodeOrDataAreCompiledApart) {
  const Source source = Source::text(R"(
    template <int N> __constant__ int table[N];
    __device__ __noinline__ int shared(int x) { return x * x + 1; }
    template <int N> __global__ void k(int* y) { *y = shared(N) + table<N>[*y]; })");
  const std::vector<Variant> variants =
      instances("k", static_cast<int>(2 * client().status().compile_slots));
  const Kernel second = client().compile_all(source, variants, target()).at(1);
  EXPECT_TRUE(machine_code(second) ==
              machine_code(client().compile(source, "k<2>", target(), {.use_cache = false})));
  EXPECT_THAT(second.binary(), Not(HasSubstr("_Z1kILi1E")));
}

INSTANTIATE_TEST_SUITE_P(Compilers, Batching, ::testing::Values(Backend::cuda, Backend::hip),
                         ::testing::PrintToStringParamName());

class Nvrtc : public Sandbox {
 protected:
  void SetUp() override { require_compiler(Backend::cuda); }
  Kernel compile(const std::string& text, const std::string& entry,
                 const CompileOptions& options = {}) {
    return client().compile(Source::text(text), entry, target_for(Backend::cuda), options);
  }
};

TEST_F(Nvrtc, ReportsStackAndSpills) {
  const std::string text = R"(
    __global__ void k(float* y, int n) {
      float held[96];
    #pragma unroll
      for (int i = 0; i < 96; ++i) held[i] = y[i * n];
      for (int round = 0; round < n; ++round) {
    #pragma unroll
        for (int i = 0; i < 96; ++i) held[i] = held[i] * held[(i + 7) % 96] + 1;
      }
    #pragma unroll
      for (int i = 0; i < 96; ++i) y[i * n] = held[i];
    })";
  const KernelInfo squeezed = compile(text, "k", {.flags = {"--maxrregcount=32"}}).info();
  EXPECT_EQ(squeezed.registers, 32U);
  EXPECT_GT(squeezed.spill_bytes, 0U);
  EXPECT_GT(squeezed.stack_bytes, 0U);
  EXPECT_EQ(compile(text, "k").info().spill_bytes, 0U);
}

TEST_F(Nvrtc, KnowsTheLayoutOfParametersPastFourKilobytes) {
  EXPECT_THAT(
      compile(
          "struct Big { char b[20000]; }; __global__ void k(char* y, Big big) { *y = big.b[*y]; }",
          "k")
          .info()
          .parameter_bytes,
      ElementsAre(8, 20000));
}

TEST_F(Nvrtc, TakesCubCooperativeGroupsAndLibcuxxBesideHostHeaders) {
  const std::string text = R"(
    #include <iostream>
    #include <cstdint>
    #include <cuda_runtime.h>
    #include <cooperative_groups.h>
    #include <cub/block/block_reduce.cuh>
    #include <cuda/std/array>
    #include <cuda/std/limits>
    template <int N> __global__ void k(uint64_t* y) {
      __shared__ typename cub::BlockReduce<int, N>::TempStorage storage;
      cuda::std::array<int, 2> items{int(*y), cuda::std::numeric_limits<short>::max()};
      cooperative_groups::this_thread_block().sync();
      *y = cub::BlockReduce<int, N>(storage).Sum(items[threadIdx.x % 2]);
    }
    int main() { k<64><<<1, 64>>>(nullptr); std::cout << "done"; })";
  EXPECT_GT(compile(text, "k<64>").info().shared_bytes, 0U);
}

TEST_F(Nvrtc, TakesPtxAsASource) {
  const std::string ptx =
      ".version 8.0\n.target sm_90a\n.address_size 64\n"
      ".visible .entry store(.param .u64 y, .param .u32 n) {\n .reg .u64 %p; .reg .u32 %n;\n"
      " ld.param.u64 %p, [y]; ld.param.u32 %n, [n]; st.global.u32 [%p], %n; ret;\n}\n";
  const KernelInfo info = compile(ptx, "store").info();
  EXPECT_THAT(info.parameter_bytes, ElementsAre(8, 4));
  EXPECT_GT(info.registers, 0U);
  EXPECT_THAT(compile(replace_all(ptx, "ret;", "wrong;"), "store").outcome().log,
              HasSubstr("line 6"));
}

TEST_F(Nvrtc, PrecompiledHeaderKeepsMachineCodeLinesAndMacros) {
  write("config.h", "constexpr int early = EARLY;\n");
  const std::string text =
      "#include <cuda_fp16.h>\n#include \"config.h\"\nstruct Bytes { char b[early + LATE]; };\n"
      "__global__ void k(__half* y, Bytes b) { static_assert(LATE != 9); *y = __float2half(b.b[0] "
      "* LATE); }";
  const auto with = [&](int early, int late, bool use_cache = true) {
    return compile(text, "k",
                   {.defines = {{"EARLY", std::to_string(early)}, {"LATE", std::to_string(late)}},
                    .use_cache = use_cache});
  };
  const std::string plain = machine_code(with(10, 5, false));
  for (int late = 1; late < 5; ++late)
    EXPECT_EQ(with(10, late).info().parameter_bytes.at(1), 10U + late);
  const std::uint64_t uses = client().status().precompiled_header_uses;
  EXPECT_TRUE(machine_code(with(10, 5)) == plain);
  EXPECT_THAT(with(10, 9).outcome().log, HasSubstr("kernel.cu(4)"));
  EXPECT_GT(client().status().precompiled_header_uses, uses);
  EXPECT_EQ(with(20, 1).info().parameter_bytes.at(1), 21U);
}

TEST_F(Nvrtc, RunningOutOfMemoryIsNotCachedAsACompileError) {
  if (is_sanitized) GTEST_SKIP() << "the sanitizer's own allocator would fail first";
  compile("__global__ void k() {}", "k").info();
  limit_memory_of_children(client().status().pid, 8 << 20);
  // The text is short, so that it is the compiler that runs out, and not kjit in reading it.
  const std::string text = R"(
    template <int DEPTH, int N> struct Tree { Tree<DEPTH - 1, 2 * N> a; Tree<DEPTH - 1, 2 * N + 1> b; };
    template <int N> struct Tree<0, N> {};
    __global__ void k(int* y) { *y = sizeof(Tree<14, 1>); })";
  const KernelInfo starved = client()
                                 .compile(Source::text(text), "k", target_for(Backend::cuda),
                                          {.compiler = CompilerKind::nvrtc})
                                 .outcome();
  EXPECT_EQ(starved.error, ErrorCode::compiler_crash);
  EXPECT_THAT(starved.log, HasSubstr("out of memory"));
  restart();
  EXPECT_EQ(client()
                .compile(Source::text(text), "k", target_for(Backend::cuda),
                         {.compiler = CompilerKind::nvrtc})
                .outcome()
                .error,
            ErrorCode::none);
}

TEST_F(Nvrtc, TheChoiceOfCodeGeneratorIsPartOfTheKey) {
  const auto with = [&](const std::string& generator) {
    set_environment("NV_NVVM_VERSION", generator);
    restart();
    return compile("__global__ void k() {}", "k").info();
  };
  EXPECT_FALSE(with("nvvm70").cache_hit);
  EXPECT_FALSE(with("nvvm-latest").cache_hit);
  EXPECT_TRUE(with("nvvm70").cache_hit);
}

TEST(CompilerLogs, AShortageIsToldFromAFaultInTheSource) {
  using backends::ran_out_of_resources;
  const std::string aborted = "ptxas fatal   : Ptx assembly aborted due to errors";
  EXPECT_TRUE(ran_out_of_resources(""));
  EXPECT_TRUE(ran_out_of_resources(aborted));
  EXPECT_TRUE(ran_out_of_resources("k.cu(2): catastrophic error: out of memory"));
  EXPECT_TRUE(
      ran_out_of_resources("error: unable to open output file 'k.o': 'Too many open files'"));
  EXPECT_FALSE(ran_out_of_resources("ptxas k.ptx, line 6; error   : Unknown symbol\n" + aborted));
  EXPECT_FALSE(ran_out_of_resources("ptxas k.ptx, line 6; fatal   : Parsing error\n" + aborted));
  EXPECT_FALSE(ran_out_of_resources("k.cu(2): error: undefined\n  die(\"out of memory\");"));
}

using TwoToolkits = Nvrtc;

TEST_F(TwoToolkits, OneDaemonGivesEachClientItsOwnCompilerAndBinaries) {
  const std::string cuda_12 = runtime::bundled_prefix("cuda-12");
  if (!is_directory(cuda_12)) GTEST_SKIP() << "CUDA 12 comes with scripts/release-check";
  Client& usual = client();
  set_environment("KJIT_CUDA_PATH", cuda_12);
  Client older;
  ASSERT_EQ(usual.status().pid, older.status().pid);

  // The size of its parameter tells which compiler made it.
  const Source source = Source::text(R"(
    struct Version { char bytes[__CUDACC_VER_MAJOR__ * 10 + __CUDACC_VER_MINOR__]; };
    __global__ void k(Version) {})");
  const auto ask = [&](Client& asker) {
    return asker.compile(source, "k", target_for(Backend::cuda));
  };
  const Kernel from_usual = ask(usual);
  const Kernel from_older = ask(older);
  if (from_usual.info().compiler == "NVRTC 12.9") GTEST_SKIP() << "the usual toolkit is 12.9 too";
  EXPECT_EQ(from_older.info().compiler, "NVRTC 12.9");
  EXPECT_THAT(from_older.info().parameter_bytes, ElementsAre(129));
  EXPECT_THAT(from_usual.info().parameter_bytes, Not(ElementsAre(129)));
  EXPECT_EQ(usual.cache().stats().entries, 2U);

  const auto expect_hit = [](const Kernel& again, const Kernel& first) {
    EXPECT_TRUE(again.info().cache_hit);
    EXPECT_TRUE(again.binary() == first.binary());
  };
  expect_hit(ask(usual), from_usual);
  expect_hit(ask(older), from_older);
}

}  // namespace
}  // namespace kjit::test
