#include <fmt/core.h>

#include "tests/support/sweeping.hpp"

namespace kjit::test {
namespace {

// Each kernel sets y[i] = 2 x[i] when its scratch starts as zeros.
class Scratch : public Sweeping {
 protected:
  std::string file(const std::string& body) const {
    write(
        "k.cu",
        fmt::format(R"(__global__ void k(float* y, const float* x, float* sums, unsigned* count) {{
        const int i = threadIdx.x;
        {}
      }}
      __global__ void twice(float* y, const float* x) {{ y[threadIdx.x] = 2 * x[threadIdx.x]; }})",
                    body));
    return write("s.toml", R"(cache = "warm"
      problem.N = 32
      buffers.x = { type = "f32", count = "N" }
      buffers.y = { type = "f32", count = "N", role = "out" }
      buffers.sums = { type = "f32", count = "N", role = "scratch" }
      buffers.count = { type = "u32", count = "N", role = "scratch" }
      kernel = { source = "k.cu", entry = "k", grid = 1, block = "N", args = ["y", "x", "sums", "count"] }
      reference = { source = "k.cu", entry = "twice", grid = 1, block = "N", args = ["y", "x"] })");
  }

  std::vector<std::string> zeroed_for(const std::string& body,
                                      const std::vector<std::string>& more = {}) {
    const Json results = sweep(file(body), more);
    EXPECT_THAT(column<bool>(results, "checked"), ElementsAre(true));
    write("r.json", results.dump());
    return column<std::vector<std::string>>(results, "zeroed").at(0);
  }

  static constexpr const char* accumulates = "sums[i] += x[i], y[i] = 2 * sums[i];";
};

TEST_P(Scratch, IsZeroedOnlyIfItsContentsMatterAndItsZerosAreNotPutBack) {
  EXPECT_THAT(zeroed_for("sums[i] = x[i], ++count[i], y[i] = 2 * sums[i];"), IsEmpty());
  EXPECT_THAT(zeroed_for("sums[i] += x[i], y[i] = 2 * sums[i], sums[i] = 0;"), IsEmpty());
  EXPECT_THAT(zeroed_for(accumulates), ElementsAre("sums"));
  EXPECT_THAT(zeroed_for(accumulates, {"--resume"}), ElementsAre("sums"));
  EXPECT_THAT(zeroed_for("sums[i] = x[i]; if (count[i]++ < 40) y[i] = 2 * sums[i];"),
              ElementsAre("count"));
  EXPECT_THAT(
      zeroed_for("sums[i] = fmaxf(sums[i], fabsf(x[i])), y[i] = copysignf(2 * sums[i], x[i]);"),
      ElementsAre("sums"));
}

TEST_P(Scratch, AFaultOnPoisonIsNoFailure) {
  EXPECT_THAT(zeroed_for("y[i + size_t(count[i]++) * 1024] = 2 * x[i];"), ElementsAre("count"));
}

TEST_P(Scratch, ZerosDoNotSaveAWrongKernel) {
  EXPECT_THAT(column(sweep(file("sums[i] += x[i], y[i] = 3 * sums[i];"), {}, 1), "status"),
              ElementsAre("wrong"));
}

KJIT_FOR_EACH_DEVICE(Scratch);

using ScratchInProduction = Scratch;

TEST_P(ScratchInProduction, OpsAndBundlesZeroItAndOtherProgramsMustSayThatTheyDo) {
  zeroed_for(accumulates);
  ASSERT_EQ(kjit({"bundle", "r.json", "-o", "s.kjit", "--force"}).status, 0);
  for (const Op& op : {Op::load("s.kjit"), Client::op("s.toml", {.backend = Backend::host})}) {
    const std::vector<float> x(32, 1);
    std::vector<float> y(32);
    std::vector<float> own(32, 5);
    const Call call = op.plan({{"N", 32}});
    for (int i = 0; i < 3; ++i) call.launch({{"y", y.data()}, {"x", x.data()}});
    EXPECT_THAT(y, ::testing::Each(2));
    call.launch({{"y", y.data()}, {"x", x.data()}, {"sums", own.data()}});
    EXPECT_THAT(y, ::testing::Each(2));
  }

  TunedQuery query{.job = "s", .problem = "N=32", .cache = CacheMode::warm};
  EXPECT_THAT(error_of([&] { client().best(device().info(), query); }).what(),
              HasSubstr("needs zeros in sums"));
  query.zeroes_scratch = true;
  EXPECT_THAT(client().best(device().info(), query).value().zeroed, ElementsAre("sums"));

  write("r.json", replace_all(read_file("r.json"), R"("backend":"host")", R"("backend":"cuda")"));
  EXPECT_THAT(kjit({"export", "r.json", "-o", "s.hpp"}).err, HasSubstr("must zero sums"));
  ASSERT_EQ(kjit({"export", "r.json", "-o", "s.hpp", "--force"}).status, 0);
  EXPECT_THAT(read_file("s.hpp"), HasSubstr("must zero sums"));
}

TEST_P(ScratchInProduction, BehindAPointerTableItMustBePassedToo) {
  const std::string text =
      read_file(file("sums = reinterpret_cast<float**>(sums)[0]; " + std::string(accumulates)));
  sweep(write("s.toml", replace_all(text, R"("sums", "count")", R"("table", "count")") +
                            "\nbuffers.table = { pointers = '[sums]' }"),
        {});
  const Call call = Client::op("s.toml", {.backend = Backend::host}).plan({{"N", 32}});
  const std::vector<float> x(32, 1);
  std::vector<float> y(32);
  std::vector<float> sums(32, 5);
  const std::vector<float*> table{sums.data()};
  std::vector<BufferAddress> given{{"y", y.data()}, {"x", x.data()}, {"table", table.data()}};
  EXPECT_THAT(error_of([&] { call.launch(given); }).what(), HasSubstr("'sums' is missing"));
  given.emplace_back("sums", sums.data());
  call.launch(given);
  EXPECT_THAT(y, ::testing::Each(2));
}

INSTANTIATE_TEST_SUITE_P(Cpu, ScratchInProduction, ::testing::Values(Backend::host),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace kjit::test
