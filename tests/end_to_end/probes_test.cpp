#include <numeric>

#include "tests/support/npy_file.hpp"
#include "tests/support/sweeping.hpp"

namespace kjit::test {
namespace {

// A kernel has a block for each of the M rows of x. Its bugs are on where BUG is 1.
class Probes : public Sweeping {
 protected:
  struct Job {
    std::string body;
    std::string x{};
    std::string y = "type = 'f32', shape = ['M', 'W']";
    std::string y_type = "float";
    std::string judge =
        "reference = { source = 'k.cu', entry = 'k<0, 0>', grid = 'M', block = 1, args = ['y', "
        "'x', 'w', 'i32(W)'] }";
    std::string w{};
  };

  std::string file(const Job& job) const {
    write("k.cu", fmt::format(R"(#include <cuda_bf16.h>
      template <int BUG, int COPY> __global__ void k({}* y, const float* x, const float* w, int W) {{
        const int row = blockIdx.x;
        x += row * W;
        {}
      }}
      __global__ void is_largest(int* errors, const int* y, const float* x, int W) {{
        x += blockIdx.x * W;
        for (int i = 0; i < W; ++i) if (x[i] > x[y[blockIdx.x]]) atomicAdd(errors, 1);
      }}
      __global__ void accept(int* errors, const int* y) {{}})",
                              job.y_type, job.body));
    return write("s.toml", fmt::format(R"*(cache = "warm"
      problem = {{ M = 64, W = 128 }}
      buffers.x = {{ type = "f32", shape = ["M", "W"]{} }}
      buffers.w = {{ type = "f32", count = "W"{} }}
      buffers.y = {{ role = "out", {} }}
      kernel = {{ source = "k.cu", entry = "k<{{BUG}}, {{COPY}}>", params = {{ BUG = [1], COPY = [1, 2] }}, grid = "M", block = 1, args = ["y", "x", "w", "i32(W)"] }}
      {})*",
                                       job.x, job.w, job.y, job.judge));
  }

  // Both configurations must be wrong, and right without the bug.
  std::string failure_of(const Job& job) const {
    EXPECT_THAT(column(sweep(file(job), {"--set", "BUG=0"}), "status"), ElementsAre("ok", "ok"));
    const Json results = sweep(file(job), {}, 1);
    EXPECT_THAT(column(results, "status"), ElementsAre("wrong", "wrong"));
    EXPECT_THAT(column<bool>(results, "checked"), ElementsAre(false, false));
    return column(results, "message").at(0);
  }

  static Job elementwise(const std::string& right, const std::string& wrong) {
    return {
        fmt::format("for (int i = 0; i < W; ++i) y[row * W + i] = BUG ? {} : {};", wrong, right)};
  }

  static Job log_sum_exp(const std::string& start, const std::string& guard) {
    return {.body = fmt::format(R"(float top = BUG ? {} : -INFINITY, sum = 0;
                  for (int i = 0; i < W; ++i) {{
                    const float next = fmaxf(top, x[i]);
                    if (next == -INFINITY && (!BUG || {})) continue;
                    sum = sum * expf(top - next) + expf(x[i] - next), top = next;
                  }}
                  y[row] = top + logf(sum);)",
                                start, guard),
            .y = "type = 'f32', count = 'M'"};
  }

  static Job argmax(const std::string& wrong_test) {
    return {.body = fmt::format("int best = 0; for (int i = 0; i < W; ++i) if (BUG ? {} : x[i] > "
                                "x[best]) best = i; y[row] = best;",
                                wrong_test),
            .y = "type = 'i32', count = 'M'",
            .y_type = "int"};
  }

  static Job to_bf16(const std::string& wrong) {
    Job job = elementwise("__float2bfloat16(x[i])", wrong);
    job.y = "type = 'bf16', shape = ['M', 'W']";
    job.y_type = "__nv_bfloat16";
    return job;
  }
};

TEST_P(Probes, EachKindOfDataShowsItsOwnBug) {
  EXPECT_THAT(failure_of(elementwise("1 / (1 + expf(-x[i]))", "expf(x[i]) / (1 + expf(x[i]))")),
              HasSubstr("with x scaled by 256"));
  EXPECT_THAT(failure_of(log_sum_exp("0.f", "true")), HasSubstr("with x lowered by 128"));
  EXPECT_THAT(failure_of(log_sum_exp("-INFINITY", "false")), HasSubstr("with x masked with -inf"));
  EXPECT_THAT(failure_of(argmax("x[i] > x[best] || (x[i] == x[best] && x[i] > -100)")),
              HasSubstr("with x with many ties"));
  EXPECT_THAT(failure_of(elementwise("(x[i] == 0 ? w[i] : w[i] * x[i] / fabsf(x[i]))",
                                     "w[i] * x[i] / fabsf(x[i])")),
              HasSubstr("with x with rows of zeros"));
}

TEST_P(Probes, ADomainLimitsTheDataAndItsEndsAreTried) {
  Job job = elementwise("fabsf(x[i])", "x[i]");
  job.x = ", fill = 'uniform(1, 2)'";
  EXPECT_THAT(failure_of(job), HasSubstr("give the input a `domain`"));
  for (const char* domain : {", domain = [0, inf]", ", fill = 'uniform(1, 2)', domain = 'fill'"}) {
    job.x = domain;
    EXPECT_THAT(column(sweep(file(job)), "status"), ElementsAre("ok", "ok")) << domain;
  }
  job = elementwise("x[i]", "(x[i] == 3 ? 0 : x[i])");
  job.x = ", fill = 'uniform(1, 2)', domain = [0, 3]";
  EXPECT_THAT(failure_of(job), HasSubstr("with x "));
  job.x = ", domain = [2, 1]";
  EXPECT_THAT(kjit(command(file(job), {})).err, HasSubstr("no value lies between 2 and 1"));
  job.x = ", domain = 3";
  EXPECT_THAT(kjit(command(file(job), {})).err, HasSubstr("expected [least, greatest]"));
}

TEST_P(Probes, DataOutsideTheReferencesDomainOrIllConditionedDataProvesNothing) {
  Job root = elementwise("sqrtf(x[i])", "sqrtf(fabsf(x[i]))");
  root.x = ", fill = 'uniform(1, 2)'";
  EXPECT_THAT(column(sweep(file(root)), "status"), ElementsAre("ok", "ok"));
  // The two round otherwise, which shows once x is large.
  EXPECT_THAT(
      column(sweep(file(elementwise("sinf(x[i] * 10.1f * w[i])", "sinf(x[i] * (10.1f * w[i]))"))),
             "status"),
      ElementsAre("ok", "ok"));
}

TEST_P(Probes, AConstantInputGetsOtherValuesOrElseProvesNothing) {
  Job job = elementwise("x[i] * w[i]", "x[i] * w[0]");
  job.w = ", fill = 1";
  EXPECT_THAT(failure_of(job), HasSubstr("with other values in w"));

  std::vector<float> values(std::size_t{64} * 128);
  std::iota(values.begin(), values.end(), 0.F);
  write("x.npy", npy_file("<f4", "(64, 128)", values));
  job.x = ", fill = \"npy('x.npy')\"";
  job.judge = "reference.npy.y = 'x.npy'";
  EXPECT_THAT(column(sweep(file(job), {}, 1), "message"),
              ::testing::Each(HasSubstr("w is constant")));
  job.w += ", domain = 'fill'";
  EXPECT_THAT(column<bool>(sweep(file(job)), "checked"), ElementsAre(true, true));
}

TEST_P(Probes, AReadPastTheEndIsWrongThoughItChangesNothing) {
  EXPECT_THAT(failure_of(elementwise(
                  "x[i]", "((void)+*static_cast<const volatile float*>(w + i + 4), x[i])")),
              HasSubstr("with an unmapped page after each buffer"));
}

TEST_P(Probes, TheCommandInAFailureRepeatsIt) {
  const std::string message = failure_of(log_sum_exp("0.f", "true"));
  restart();
  remove_tree(path("home"));
  const Finished again = kjit(split(message.substr(message.find("run kjit ") + 9), ' '));
  EXPECT_EQ(again.status, 1);
  EXPECT_THAT(again.out, AllOf(HasSubstr("with x lowered by 128"), HasSubstr("1 wrong")));
}

TEST_P(Probes, TheNextFastestTakesThePlaceOfAWinnerThatFails) {
  const Job job{
      R"(for (int i = 0; i < (BUG ? 0 : 20 * W); ++i) *static_cast<volatile float*>(y + row * W) = i;
                   for (int i = 0; i < W; ++i) y[row * W + i] = BUG ? fminf(x[i], 100) : x[i];)"};
  const Json results = sweep(file(job), {"--set", "BUG=0,1"});
  EXPECT_THAT(column(results, "status"), ElementsAre("ok", "ok", "wrong", "wrong"));
  const Json& problem = results["problems"][0];
  EXPECT_THAT(problem["results"][problem["best"]["index"].get<std::size_t>()]["evidence"]["probes"]
                  .get<std::vector<std::string>>(),
              ::testing::IsSupersetOf({"data", "guard page", "schedule", "shapes"}));
}

TEST_P(Probes, EasierDataDoesNotClearAFailureButADomainDoes) {
  Job job = elementwise("x[i]", "(fabsf(x[i] - 7.5f) < 0.001f ? 0 : x[i])");
  job.x = ", fill = 'uniform(7.499, 7.6)'";
  failure_of(job);
  job.x = "";
  EXPECT_THAT(column(sweep(file(job), {}, 1), "message"),
              ::testing::Each(HasSubstr("an earlier sweep found it wrong")));
  job.x = ", domain = [-1, 1]";
  EXPECT_THAT(column(sweep(file(job)), "status"), ElementsAre("ok", "ok"));
}

TEST_P(Probes, ABiasIsWrongThoughEveryElementIsWithinTheTolerance) {
  EXPECT_THAT(failure_of(to_bf16("__float2bfloat16(1.01f * x[i])")),
              HasSubstr("1% too large on average"));
  EXPECT_THAT(
      failure_of(to_bf16("__float2bfloat16(__uint_as_float(__float_as_uint(x[i]) & 0xffff0000))")),
      HasSubstr("too small on average"));
}

TEST_P(Probes, SmallOutputsMustHaveSomeDigitsRight) {
  EXPECT_THAT(failure_of(elementwise("x[i] * (i < W / 5 ? 1e-6f : 1)", "(i < W / 5 ? 0 : x[i])")),
              HasSubstr("off by half or more"));
}

TEST_P(Probes, AFewOutliersPassButManyOrLargeOnesDoNot) {
  // Each small output stands between large ones.
  const auto with_error = [](const std::string& where, const std::string& error) {
    return elementwise(
        "(i % 2 ? x[i] : 1000 * x[i])",
        fmt::format("(i % 2 ? x[i] + ({} ? {} * x[i - 1] : 0) : 1000 * x[i])", where, error));
  };
  EXPECT_THAT(column(sweep(file(with_error("i == 5", "0.005f"))), "status"),
              ElementsAre("ok", "ok"));
  EXPECT_THAT(failure_of(with_error("true", "0.005f")), HasSubstr("elements differ"));
  EXPECT_THAT(failure_of(with_error("i == 5", "0.5f")), HasSubstr("elements differ"));
}

TEST_P(Probes, AMaskThatFillsMostOfAnOutputDoesNotExcuseTheRest) {
  for (const std::string mask : {"i > 9 ? -3.4e38f : ", "(i > 9 ? -1e4f : 0) + "})
    EXPECT_THAT(failure_of(elementwise(fmt::format("({} x[i])", mask),
                                       fmt::format("({} 1.1f * x[i])", mask))),
                ::testing::StartsWith("y: "));
}

TEST_P(Probes, ACheckingKernelJudgesOutputsThatHaveManyRightAnswers) {
  const std::string check = "check = { source = 'k.cu', grid = 'M', block = 1, ";
  Job job = argmax("x[i] >= x[best]");
  job.judge = check + "entry = 'is_largest', args = ['errors', 'y', 'x', 'i32(W)'] }";
  EXPECT_THAT(column<bool>(sweep(file(job)), "checked"), ElementsAre(true, true));
  EXPECT_THAT(
      kjit({"run", "s.toml", "--backend", std::string(to_string(GetParam())), "--set", "COPY=1"})
          .out,
      HasSubstr("ok: the outputs pass the check"));

  job.body = argmax("i < W - 9 && x[i] > x[best]").body;
  EXPECT_THAT(failure_of(job), HasSubstr("the check set `errors` to"));
  job.body = argmax("x[i] > fmaxf(x[best], 0)").body;
  EXPECT_THAT(failure_of(job), HasSubstr("with x made negative"));
  job.judge = check + "entry = 'accept', args = ['errors', 'y'] }";
  EXPECT_THAT(column(sweep(file(job), {}, 1), "message"),
              ::testing::Each(HasSubstr("only writes zeros")));
  job.judge = check + "entry = 'accept', args = ['null', 'y'] }";
  EXPECT_THAT(kjit(command(file(job), {})).err, HasSubstr("a check must be passed `errors`"));
}

TEST_P(Probes, HugeBuffersAreServedOnlyIfAQuickReferenceShowsThatIndicesAreWideEnough) {
  if (GetParam() != Backend::cuda ||
      client().open_device(Backend::cuda).info().memory_bytes < 32ULL << 30)
    GTEST_SKIP() << "it needs a large GPU";
  write("k.cu", R"(struct Index27 {
      long long low_bits;
      __device__ explicit Index27(unsigned long long i) : low_bits(i % (1 << 27)) {}
      __device__ operator long long() const { return low_bits; }
    };
    template <class Index, int CYCLES>
    __global__ void k(unsigned char* y, const unsigned char* x, long long n) {
      const auto i = Index(256ULL * blockIdx.x + threadIdx.x);
      for (const long long start = clock64(); CYCLES && clock64() - start < CYCLES;) {}
      if (i < n) y[i] = x[i] + 1;
    })");
  const auto evidence_of = [&](const char* index, int reference_cycles) -> Json {
    const char* launch =
        "source = 'k.cu', grid = 'ceil_div(N, 256)', block = 256, args = ['y', 'x', 'i64(N)']";
    const Json results = sweep(write("s.toml", fmt::format(R"(problem.N = 1048576
        buffers.x = {{ type = "u8", count = "N" }}
        buffers.y = {{ type = "u8", count = "N", role = "out" }}
        kernel = {{ entry = "k<{1}, 0>", {0} }}
        reference = {{ entry = "k<size_t, {2}>", {0} }})",
                                                           launch, index, reference_cycles)));
    return column<Json>(results, "evidence").at(0);
  };
  const auto count_limit = [&](const char* index, int reference_cycles) -> std::uint64_t {
    return evidence_of(index, reference_cycles).at("count_limits").at("x");
  };
  EXPECT_EQ(count_limit("long long", 0), 1ULL << 32);
  EXPECT_EQ(count_limit("int", 0), 1ULL << 31);
  EXPECT_EQ(count_limit("long long", 200'000), 1ULL << 31);
  EXPECT_EQ(evidence_of("Index27", 0).at("failed").size(), 1U);  // it fails only in the trial
}

KJIT_FOR_EACH_DEVICE(Probes);

}  // namespace
}  // namespace kjit::test
