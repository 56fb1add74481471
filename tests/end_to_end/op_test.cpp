#include <fmt/core.h>

#include <numeric>
#include <thread>

#include "base/process.hpp"
#include "tests/support/sweeping.hpp"

namespace kjit::test {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::IsSupersetOf;

// y = 2 * w + x, in two steps through scratch. The set-up stores w in an order that depends on
// FLIP, which is forced by the shape. TILES is in the entry, so the code changes every 8 values of
// N.
const std::string op_source = R"(
  template <bool FLIP> __global__ void pack(float* packed, const float* w, int n) {
    for (int i = 0; i < n; ++i) packed[FLIP ? n - 1 - i : i] = w[i];
  }
  template <bool FLIP, int TILES, int WAIT> __global__ void twice(float* t, const float* packed, int n) {
    for (int i = 0; i < WAIT; ++i) *static_cast<volatile float*>(t) = i;
    for (int i = 0; i < 8 * TILES && i < n; ++i) t[i] = 2 * packed[FLIP ? n - 1 - i : i];
  }
  __global__ void add(float* y, const float* t, const float* x) { y[blockIdx.x] = t[blockIdx.x] + x[blockIdx.x]; }
  __global__ void whole(float* y, const float* w, const float* x) { y[blockIdx.x] = 2 * w[blockIdx.x] + x[blockIdx.x]; }
  __global__ void plain(float* y, const float* w, const float* x) { y[blockIdx.x] = x[blockIdx.x] + w[blockIdx.x] * 2; })";

const std::string op_buffers = R"(
  cache = "warm"
  [buffers]
  w = { type = "f32", count = "N" }
  x = { type = "f32", count = "N" }
  y = { type = "f32", count = "N", role = "out" }
  packed = { type = "f32", count = "N" }
  t = { type = "f32", count = "N", role = "scratch" }
  [reference]
  source = "k.cu"
  entry = "plain"
  grid = "N"
  block = 1
  args = ["y", "w", "x"]
)";

const std::string staged = R"*(
  [[kernel]]
  name = "staged"
  source = "k.cu"
  params = { WAIT = [0, 200000], FLIP = "N > 16" }
  where = "N != 13"
  setup = { entry = "pack<{FLIP}>", grid = 1, block = 1, args = ["packed", "w", "i32(N)"] }
  launch = [{ entry = "twice<{FLIP}, {ceil_div(N, 8)}, {WAIT}>", grid = 1, block = 1, args = ["t", "packed", "i32(N)"] },
            { entry = "add", grid = "N", block = 1, args = ["y", "t", "x"] }])*";

const std::string whole_kernel =
    "[[kernel]]\nsource = 'k.cu'\nentry = 'whole'\ngrid = 'N'\nblock = 1\nargs = ['y', 'w', 'x']\n";

// Ops launch in the test's own process, so these run on `host`. bench/op.cpp checks them on a GPU.
class Ops : public Sweeping {
 protected:
  std::string file(const std::string& sizes, const std::string& kernel) const {
    write("k.cu", op_source);
    write("common.toml", op_buffers);
    return write("job.toml",
                 fmt::format("include = 'common.toml'\nproblem.N = {}\n{}", sizes, kernel));
  }

  Finished bundle(const std::string& sweep_file, std::vector<std::string> more = {"--force"}) {
    results_ = sweep(sweep_file, {});
    write("results.json", results_.dump());
    more.insert(more.begin(), {"bundle", "results.json", "-o", "job.kjit"});
    return kjit(more);
  }

  // Loads the bundle with nothing else left: no daemon, compiler, source or sweep file.
  Op deploy(const std::string& sweep_file) {
    const Finished bundled = bundle(sweep_file);
    EXPECT_EQ(bundled.status, 0) << bundled.err;
    restart();
    for (const char* name : {"k.cu", "job.toml", "common.toml", "home"}) remove_tree(path(name));
    set_environment("KJIT_DAEMON", "/nonexistent");
    return Op::load("job.kjit");
  }

  static std::vector<float> run(const Call& call, std::size_t n) {
    std::vector<float> w(n);
    std::iota(w.begin(), w.end(), 0.F);
    std::vector<float> packed(n);
    std::vector<float> y(n);
    const std::vector<BufferAddress> all{
        {"w", w.data()}, {"packed", packed.data()}, {"x", w.data()}, {"y", y.data()}};
    call.launch(call.prepare(all), all);
    return y;
  }

  static void expect_right(const Op& op, std::size_t n) {
    const std::vector<float> y = run(op.plan({{"N", n}}), n);
    for (std::size_t i = 0; i < n; ++i) ASSERT_EQ(y[i], 3.F * static_cast<float>(i)) << "N=" << n;
  }

  const Json& results() const { return results_; }

 private:
  Json results_;
};

TEST_P(Ops, ARangeIsTunedAtEachEdgeAndItsBundleServesEveryValue) {
  const Op op = deploy(file("{ from = 3, to = 26 }", staged));
  std::vector<int> tuned;
  for (const Json& problem : results()["problems"]) tuned.push_back(problem["values"]["N"]);
  EXPECT_THAT(tuned, AllOf(IsSupersetOf({3, 5, 8, 9, 16, 17, 24, 25, 26}), Not(Contains(13))));
  EXPECT_TRUE(std::ranges::is_sorted(tuned));
  for (std::size_t n = 1; n <= 32; ++n) {
    if (n != 13) expect_right(op, n);
  }
  EXPECT_EQ(op.plan({{"N", 7}}).params().at(1).value, "0");
  EXPECT_THAT(error_of([&] {
                op.plan({{"N", 13}});
              }).what(),
              AllOf(HasSubstr("serves N=13"), HasSubstr("N != 13")));
  EXPECT_THAT(error_of([&] {
                op.plan({{"N", 33}});
              }).what(),
              HasSubstr("twice<true, 5, 0>, which was never checked"));
  EXPECT_THAT(error_of([&] { op.plan({{"M", 3}}); }).what(), HasSubstr("such as N=3"));
  EXPECT_THAT(kjit({"bundle", "--list", "job.kjit"}).out,
              AllOf(HasSubstr("N=17: staged FLIP=true WAIT=0"), HasSubstr("not tuned, expect")));
}

TEST_P(Ops, TheFirstValueOfEveryRangeTriesEveryConfiguration) {
  const Json results = sweep(
      file("{ from = 2, to = 4 }\nproblem.TAG = [1, 2]", whole_kernel + "params.P = 'range(8)'"),
      {});
  std::vector<std::size_t> tried_at_first;
  for (const Json& problem : results["problems"]) {
    if (problem["values"]["N"] == 2) tried_at_first.push_back(problem["results"].size());
  }
  EXPECT_THAT(tried_at_first, ElementsAre(8, 8));
}

TEST_P(Ops, PreparedDataReachesOnlyTheSamePreparation) {
  const Op op = deploy(file("[8, 24]", staged));
  alignas(16) std::array<float, 24> data{};
  const Call small = op.plan({{"N", 8}});
  const Call large = op.plan({{"N", 24}});
  const Prepared prepared = small.prepare({{"w", data.data()}, {"packed", data.data()}});
  const std::vector<BufferAddress> rest{{"x", data.data()}, {"y", data.data()}};
  EXPECT_THAT(error_of([&] { large.launch(prepared, rest); }).what(),
              HasSubstr("prepared for another"));
  EXPECT_THAT(error_of([&] {
                op.plan({{"N", 24}}, prepared);
              }).what(),
              HasSubstr("prepares its data differently"));
  EXPECT_THAT(error_of([&] {
                large.adopt(prepared.layout(), {{"packed", data.data()}});
              }).what(),
              HasSubstr("differently"));
  EXPECT_THAT(error_of([&] { small.launch(rest); }).what(), HasSubstr("Call::prepare"));
  EXPECT_THAT(error_of([&] {
                small.launch(prepared, {{"packed", &data[4]}});
              }).what(),
              HasSubstr("differs from the one that was prepared"));
  EXPECT_EQ(op.plan({{"N", 8}}, prepared).layout(), prepared.layout());
}

TEST_P(Ops, BadBuffersAreNamedAndThreadsDoNotShareScratch) {
  const Op op = deploy(file("24", staged));
  std::vector<std::jthread> threads;
  for (std::size_t n = 21; n <= 24; ++n) {
    threads.emplace_back([&op, n] {
      for (int i = 0; i < 200; ++i) expect_right(op, i % 2 == 0 ? n : 24);
    });
  }
  const Call call = op.plan({{"N", 24}});
  std::vector<float> data(32);
  const Prepared prepared = call.adopt(call.layout(), {{"packed", data.data()}});
  const auto complaint = [&](const std::vector<BufferAddress>& given) {
    return std::string(error_of([&] { call.launch(prepared, given); }).what());
  };
  EXPECT_THAT(complaint({{"y", data.data()}}), HasSubstr("'x' is missing"));
  EXPECT_THAT(complaint({{"y", data.data()}, {"x", &data[1]}}),
              HasSubstr("'x' is not aligned to 16"));
  EXPECT_THAT(complaint({{"paked", data.data()}}), HasSubstr("did you mean 'packed'"));

  std::vector<float> scratch(24, 5);
  call.launch(prepared, {{"x", data.data()}, {"y", data.data()}, {"t", scratch.data()}});
  EXPECT_THAT(scratch, Each(0));
}

TEST_P(Ops, ADamagedOrNewerBundleIsRefused) {
  ASSERT_EQ(bundle(file("4", whole_kernel)).status, 0);
  const std::string bytes = read_file("job.kjit");
  const auto complaint = [](const std::string& given) {
    return std::string(error_of([&] { Op::from_memory(given.data(), given.size()); }).what());
  };
  expect_right(Op::from_memory(bytes.data(), bytes.size()), 100);
  for (std::size_t at = 12; at < bytes.size(); at += 97) {
    std::string damaged = bytes;
    damaged[at] ^= 1;
    EXPECT_THAT(complaint(damaged), HasSubstr("is damaged"));
    EXPECT_THAT(complaint(bytes.substr(0, at)), HasSubstr("is damaged"));
  }
  EXPECT_THAT(complaint(bytes.substr(0, 8) + '\3' + bytes.substr(9)), HasSubstr("has format 3"));
  EXPECT_THAT(complaint("{}"), HasSubstr("not a kjit bundle"));
}

TEST_P(Ops, ABundleHoldsOnlyWhatWasChecked) {
  EXPECT_THAT(bundle(file("4", whole_kernel), {}).err, HasSubstr("--force"));
  const std::vector<std::string> again{"bundle", "results.json", "-o", "job.kjit", "--force"};
  write("k.cu", "// A comment.\n" + op_source);
  EXPECT_EQ(kjit(again).status, 0);
  write("k.cu", replace_all(op_source, "2 * w", "3 * w"));
  EXPECT_THAT(kjit(again).err, HasSubstr("not what was checked"));
  file("4", replace_all(whole_kernel, "'w', 'x'", "'x', 'w'"));
  EXPECT_THAT(kjit(again).err, HasSubstr("not what was checked"));
  file("4", replace_all(whole_kernel, "'N'", "'min(N, 4)'"));  // the same where it was tuned
  EXPECT_THAT(kjit(again).err, HasSubstr("not what was checked"));
  file("4", replace_all(whole_kernel, "'N'", "'( N )'"));
  EXPECT_EQ(kjit(again).status, 0);
  EXPECT_THAT(kjit({"bundle", "results.json", "-o", "job.toml"}).err, HasSubstr("would replace"));

  write("common.toml", op_buffers.substr(0, op_buffers.find("[reference]")));
  EXPECT_THAT(bundle(path("job.toml"), {}).err, HasSubstr("not checked against a reference"));
  const std::string launcher =
      edited_case("sources/launcher", {{"H = 1024", "H = 2"}, {"64, 128, 256, 512", "64"}});
  EXPECT_THAT(bundle(launcher).err, HasSubstr("a launcher is host code"));
}

TEST_P(Ops, StoredWinnersSurviveACommentAndLackingShapesAreTuned) {
  sweep(file("8", staged), {});
  const auto op_that_tunes = [](Tuning tuning) {
    return Client::op("job.toml", {.backend = Backend::host, .tuning = tuning});
  };
  write("k.cu", "// A comment.\n" + op_source);
  expect_right(op_that_tunes(Tuning::never), 7);
  EXPECT_TRUE(client().best(device().info(), {"job", "N=8", "", CacheMode::warm}));
  EXPECT_THAT(error_of([&] {
                op_that_tunes(Tuning::never).plan({{"N", 20}});
              }).what(),
              HasSubstr("serves N=20"));
  expect_right(op_that_tunes(Tuning::if_unserved), 20);
  expect_right(op_that_tunes(Tuning::never), 19);
  EXPECT_THAT(error_of([&] {
                op_that_tunes(Tuning::if_unserved).plan({{"N", 13}});
              }).what(),
              HasSubstr("serves N=13"));

  write("k.cu", replace_all(op_source, "t[i] = 2", "t[i] = 3"));
  EXPECT_THAT(error_of([&] {
                op_that_tunes(Tuning::never).plan({{"N", 8}});
              }).what(),
              HasSubstr("run the sweep"));
}

TEST_P(Ops, AFailureCountsUntilItsShapeIsSweptAgain) {
  const std::string job = file("8", staged);
  const auto plan = [](int n, Tuning tuning) {
    Client::op("job.toml", {.backend = Backend::host, .tuning = tuning}).plan({{"N", n}});
  };
  sweep(job, {});
  write("k.cu", replace_all(op_source, "t[i] = 2", "t[i] = 3"));
  EXPECT_THAT(error_of([&] { plan(6, Tuning::if_unserved); }).what(), HasSubstr("first is wrong"));
  write("k.cu", op_source);
  EXPECT_THAT(error_of([&] { plan(7, Tuning::never); }).what(),
              HasSubstr("sweep that shape again"));
  sweep(job, {"--set", "N=6"});
  EXPECT_NO_THROW(plan(7, Tuning::never));
}

TEST_P(Ops, AKernelIsLaunchedOnPlainPointers) {
  const LoadedKernel whole(compile(op_source, "whole"));
  std::array<float, 2> y{};
  const std::array<float, 2> x{1, 2};
  whole.launch({2, 1}, nullptr, y.data(), x.data(), x.data());
  EXPECT_THAT(y, ElementsAre(3, 6));
  EXPECT_THAT(error_of([&] {
                whole.launch({2, 1}, nullptr, y.data(), x.data(), 1);
              }).what(),
              HasSubstr("argument 3 has 4 bytes"));
}

TEST_P(Ops, TheExampleRunsTheInt4GemmOnAShapeThatWasNotTuned) {
  const std::string sweep_file =
      write("int4.toml", fmt::format(R"(include = '{}'
    cache = "warm"
    problem = {{ M = 8, N = 32, K = 256 }}
    kernel = {{ extends = "int4", params = {{ DWN = 4, KS = 2, DEPTH = 128, STAGES = 4 }} }})",
                                     project_file("kernel_sources/quantized/common.toml")));
  deploy(sweep_file);
  EXPECT_EQ(
      run_and_capture({{built_file("example_run_bundle_on_host"), "job.kjit", "5", "70", "384"}})
          .text,
      "C[0][0] = 384, the last = 384\n");
}

TEST_P(Ops, AnExportHasGeometryAChoiceOfKernelsAndNoPickThatCannotLaunch) {
  write("results.json", sweep(case_file("launching/too-much-shared/s.toml")).dump());
  ASSERT_EQ(kjit({"export", "results.json", "-o", "s.hpp", "--force"}).status, 0);
  write("results.json", sweep(file("[8, 24]", replace_all(staged, "[0, 200000]", "200000") + "\n" +
                                                  whole_kernel + "where = 'N < 10'"),
                              {})
                            .dump());
  ASSERT_EQ(kjit({"export", "results.json", "-o", "job.hpp", "--force"}).status, 0);
  const Output compiled = run_and_capture(
      {{find_program("c++"), "-std=c++17", "-fsyntax-only", "-Wall", "-Werror", write("use.cpp", R"(
    #include "job.hpp"
    #include "s.hpp"
    using namespace s_policy::stage;
    static_assert(pick({16384}) == nullptr);
    constexpr Config copy = *pick({1001});
    constexpr Launch odd = launch(&copy, {1001});
    static_assert(odd.derived.VEC == 1 && launch(pick({8}), {8}).derived.VEC == 4);
    static_assert(odd.steps[0].shared_bytes == 32 * 1001 && odd.steps[0].block[1] == 8 && odd.steps[0].grid[0] == 8);
    using job_policy::best::Kernel;
    static_assert(job_policy::best::pick({9}) == Kernel::whole && job_policy::best::pick({20}) == Kernel::staged);
    static_assert(job_policy::best::pick({13}) == Kernel::no_kernel);)")}});
  EXPECT_EQ(compiled.text, "");
}

INSTANTIATE_TEST_SUITE_P(Cpu, Ops, ::testing::Values(Backend::host),
                         ::testing::PrintToStringParamName());

class MachineCode : public EachCompiler {};

TEST_P(MachineCode, DependsOnTheKernelAlone) {
  const std::string text = "template <int N> __global__ void k(float* y) { *y = N * *y; }";
  const auto hash_of = [&](const std::string& source, const std::vector<Variant>& variants,
                           bool alone) {
    return client()
        .compile_all(Source::text(source), variants, target(), {.alone = alone})[0]
        .info()
        .machine_code;
  };
  const std::string alone = hash_of(text, {{"k<3>"}}, true);
  EXPECT_EQ(hash_of("// A comment.\n" + text, {{"k<3>"}, {"k<5>"}, {"k<6>"}, {"k<7>"}}, false),
            alone);
  EXPECT_NE(hash_of(text, {{"k<5>"}}, true), alone);
  const auto with_table = [&](int value) {
    return hash_of(fmt::format("__device__ float table[2] = {{1, {}}};\n__global__ void k(float* "
                               "y, int i) {{ *y = table[i]++; }}",
                               value),
                   {{"k"}}, true);
  };
  EXPECT_NE(with_table(2), with_table(3));
}

KJIT_FOR_EACH_COMPILER(MachineCode);

}  // namespace
}  // namespace kjit::test
