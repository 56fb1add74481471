#include <fmt/core.h>

#include "tests/support/sweeping.hpp"
#include "tests/support/verdicts.hpp"

namespace kjit::test {
namespace {

// The least WORK is by far the fastest, and the second in the list.
constexpr const char* spinning = R"toml(
name = "spinning"
cache = "warm"
[[problem]]
n = 32
[buffers]
y = { type = "i32", count = "n", role = "out" }
[[kernel]]
name = "spin"
source = "spin.cu"
entry = "spin"
params = { WORK = [3000, 100, 2000, 4000, 5000, 6000], VALUE = [1, 2] }
grid = [1]
block = ["n"]
args = ["y", "i32(WORK)", "i32(VALUE)"]
[[kernel]]
name = "control"
role = "control"
must_differ = ["y"]
source = "spin.cu"
entry = "spin"
params = { BAD = [3] }
grid = [1]
block = ["n"]
args = ["y", "i32(1)", "i32(BAD)"]
[reference]
source = "spin.cu"
entry = "spin"
grid = [1]
block = ["n"]
args = ["y", "i32(1)", "i32(1)"]
exact = true
)toml";

class Sharding : public Sweeping {
 protected:
  Sharding() {
    write("spin.toml", spinning);
    write("spin.h", "");
    write("spin.cu", R"(#include "spin.h"
        __global__ void spin(int* y, int work, int value) {
          for (int i = 0; i < work; ++i) atomicExch(y + threadIdx.x, value + threadIdx.x);
        })");
  }

  // The arguments of `kjit merge`.
  std::vector<std::string> run_shards(int count, std::vector<std::string> options = {},
                                      int status = 0) const {
    std::vector<std::string> merging{"merge", "-o", "-"};
    options.insert(options.end(), {"--shard", ""});
    for (int i = 0; i < count; ++i) {
      options.back() = fmt::format("{}/{}", i, count);
      write(merging.emplace_back(fmt::format("{}.json", i)),
            sweep("spin.toml", options, status).dump());
    }
    return merging;
  }

  Json merge(std::vector<std::string> merging, const std::vector<std::string>& more = {},
             int status = 0) const {
    merging.insert(merging.end(), more.begin(), more.end());
    const Finished merged = kjit(merging);
    EXPECT_EQ(merged.status, status) << merged.err;
    return Json::parse(merged.out);
  }

  void edit(const std::string& file, const std::function<void(Json&)>& change) const {
    Json results = Json::parse(read_file(file));
    change(results);
    write(file, results.dump());
  }

  std::string refusal(std::vector<std::string> files) const {
    files.insert(files.begin(), {"merge", "-o", "merged.json"});
    const Finished refused = kjit(files);
    EXPECT_EQ(refused.status, 2);
    EXPECT_FALSE(is_file("merged.json"));
    return refused.err;
  }

  static void expect_unconfirmed(const Json& merged, const std::string& reason) {
    EXPECT_EQ(merged.at("problems")[0].at("unconfirmed"), true);
    EXPECT_EQ(merged.at("problems")[0].at("best"), nullptr);
    EXPECT_THAT(merged.at("warnings").dump(), HasSubstr(reason));
  }
};

TEST_P(Sharding, WholeProblemsMergeIntoWhatOneRunGives) {
  const std::vector<std::string> options{"--set", "n=8,16,32"};
  const Json merged = merge(run_shards(2, options), {"--no-confirm"});
  EXPECT_EQ(statuses_of(merged), statuses_of(sweep("spin.toml", options)));
  for (const Json& problem : merged.at("problems"))
    EXPECT_EQ(problem.at("best").at("params").at("WORK"), 100);
}

TEST_P(Sharding, ASplitProblemIsDecidedByTimesTakenTogether) {
  const std::vector<std::string> merging = run_shards(3);
  edit("0.json", [](Json& results) {  // as if its machine were far faster
    for (Json& result : results["problems"][0]["results"]) {
      if (!result["time_us"].is_null()) result["time_us"] = 1e-3;
    }
  });
  const Json merged = merge(merging);
  EXPECT_EQ(statuses_of(merged), statuses_of(sweep("spin.toml")));
  const Json& problem = merged.at("problems")[0];
  EXPECT_FALSE(problem.contains("unconfirmed"));
  EXPECT_EQ(problem.at("best").at("params"), (Json{{"WORK", 100}, {"VALUE", 1}}));
  EXPECT_THAT(column<Json>(merged, "time_us"), Not(::testing::Contains(1e-3)));

  const Json unconfirmed = merge(merging, {"--no-confirm"});
  expect_unconfirmed(unconfirmed, "--no-confirm");
  EXPECT_THAT(kjit({"export", write("all.json", unconfirmed.dump()), "-o", "-"}).err,
              HasSubstr("has unconfirmed problems"));
  EXPECT_THAT(kjit({"export", "1.json", "-o", "-"}).err, HasSubstr("is one shard"));
  write("merged.json", merged.dump());
  EXPECT_THAT(kjit({"compare", "merged.json", "all.json"}).err, HasSubstr("has unconfirmed"));
  EXPECT_THAT(kjit({"compare", "1.json", "merged.json"}).err, HasSubstr("is one shard"));
}

TEST_P(Sharding, APartWithNothingSoundIsNoFailureButAWholeProblemIs) {
  EXPECT_EQ(merge(run_shards(2)).at("problems")[0].at("best").at("params").at("WORK"), 100);
  EXPECT_EQ(merge(run_shards(2, {"--set", "VALUE=2"}), {}, 1).at("problems")[0].at("error"),
            "no configuration is sound");
}

TEST_P(Sharding, AFailedControlVoidsTheWhole) {
  const Json merged = merge(run_shards(2, {"--set", "BAD=1"}, 1), {}, 1);
  EXPECT_EQ(merged.at("void"), true);
  EXPECT_EQ(merged.at("problems")[0].at("best"), nullptr);
}

TEST_P(Sharding, OtherCodeOrAnotherDeviceNeverConfirms) {
  const std::vector<std::string> merging = run_shards(2);
  write("spin.h", "// edited");
  expect_unconfirmed(merge(merging), "a header or the compiler differs");
  write("spin.h", "");
  write("moved.toml", spinning);
  write("spin.toml", fmt::format("{}# edited", spinning));
  expect_unconfirmed(merge(merging), "has changed since the shards ran");
  EXPECT_NE(merge(merging, {"--sweep", "moved.toml"}).at("problems")[0].at("best"), nullptr);
  for (const char* file : {"0.json", "1.json"})
    edit(file, [](Json& results) { results["device"]["name"] = "Other"; });
  expect_unconfirmed(merge(merging, {"--sweep", "moved.toml"}), "the device here is");
}

TEST_P(Sharding, ShardsThatHadOtherHeadersAreRefused) {
  for (const char* problems : {"n=32", "n=16,32"}) {
    write("spin.h", "");
    run_shards(2, {"--set", problems});
    const auto with_second_shard_again = [&] {
      write("1.json", kjit(command("spin.toml", {"--set", problems, "--shard", "1/2"})).out);
      return refusal({"0.json", "1.json"});
    };
    write("spin.h", "// edited");
    EXPECT_THAT(with_second_shard_again(), HasSubstr("compiled different code"));
    remove_tree("spin.h");
    EXPECT_THAT(with_second_shard_again(), HasSubstr("compiled different code"));
  }
}

TEST_P(Sharding, AReferenceWithAnotherHeaderNeverConfirms) {
  write("reference.h", "");
  write("reference.cu", "#include \"reference.h\"\n" + read_file("spin.cu"));
  write("spin.toml",
        replace_all(spinning, "[reference]\nsource = \"spin", "[reference]\nsource = \"reference"));
  const std::vector<std::string> merging = run_shards(2);
  write("reference.h", "// edited");
  expect_unconfirmed(merge(merging), "a header or the compiler differs");
}

TEST_P(Sharding, AnotherCheckoutAndCodeThatHoldsTheTimeStillMerge) {
  run_shards(2, {"--compile-only"});
  for (const char* file : {"spin.toml", "spin.cu", "spin.h"})
    write(fmt::format("other/{}", file), read_file(file));
  set_environment("KJIT_HOME", path("other/home"));
  write("1.json", sweep("other/spin.toml", {"--compile-only", "--shard", "1/2"}).dump());
  kjit({"daemon", "stop"});
  set_environment("KJIT_HOME", path("home"));
  EXPECT_EQ(merge({"merge", "-o", "-", "0.json", "1.json"}).at("problems").size(), 1U);

  write("spin.h", "__device__ const char* built = __TIME__;");
  const std::vector<std::string> merging = run_shards(2, {"--compile-only"});
  EXPECT_THAT(Json::parse(read_file("0.json")).at("shard").at("witnesses"), IsEmpty());
  EXPECT_EQ(merge(merging).at("problems").size(), 1U);
}

TEST_P(Sharding, AKernelWithNoFinalistStillCountsInTheRanking) {
  const std::string kernel = R"toml([[kernel]]
      name = "NAME"
      source = "spin.cu"
      entry = "spin"
      grid = [1]
      block = ["n"]
      args = ["y", "i32(1)", "i32(2)"]
      )toml";
  write("spin.toml",
        fmt::format("{}{}{}{}", spinning, replace_all(kernel, "NAME", "wrong"),
                    replace_all(kernel, "NAME", "apart"),
                    replace_all(replace_all(kernel, "[[kernel]]", "[kernel.reference]"),
                                "name = \"NAME\"", "")));
  EXPECT_EQ(merge(run_shards(2)).at("problems")[0].at("best").at("kernel"), "spin");
}

TEST_P(Sharding, WinnersAreStoredOnlyOnceTheWholeSweepStands) {
  set_environment("KJIT_HOST_DEVICES", "2");
  const auto winners = [&] { return client().measurements({.status = "kjit:best"}).size(); };
  write("spin.toml", replace_all(spinning, "i32(BAD)", "i32(1 if n == 16 else 3)"));
  sweep("spin.toml", {"--devices", "all", "--set", "n=8,16"}, 1);
  sweep("spin.toml", {"--shard", "0/2", "--set", "n=8,16"});
  EXPECT_EQ(winners(), 0U);
  sweep("spin.toml", {"--devices", "all", "--set", "n=4,8"});
  EXPECT_EQ(winners(), 2U);
  sweep("spin.toml", {"--devices", "all"});
  EXPECT_EQ(winners(), 3U);
}

TEST_P(Sharding, MergeNamesWhatDoesNotFit) {
  run_shards(4, {"--compile-only"});
  EXPECT_EQ(statuses_of(merge({"merge", "-o", "-", "3.json", "1.json", "0.json", "2.json"})),
            statuses_of(sweep("spin.toml", {"--compile-only"})));
  EXPECT_THAT(refusal({"0.json", "2.json", "2.json"}),
              AllOf(HasSubstr("shards 1, 3 of 4 are missing"), HasSubstr("shard 2 is repeated")));
  for (const auto& [options, complaint] : std::map<std::vector<std::string>, std::string>{
           {{"--compile-only"}, "is not a shard"},
           {{"--compile-only", "--shard", "1/4", "--seed", "5"}, "different jobs"},
           {{"--compile-only", "--shard", "1/2"}, "different splits"}}) {
    write("other.json", sweep("spin.toml", options).dump());
    EXPECT_THAT(refusal({"0.json", "other.json"}), HasSubstr(complaint));
  }
  edit("1.json", [](Json& results) { results["device"]["name"] = "Other"; });
  EXPECT_THAT(refusal({"0.json", "1.json"}), HasSubstr("different device models"));
  edit("2.json", [](Json& results) { results["compiler"] = "Other"; });
  EXPECT_THAT(refusal({"0.json", "2.json"}), HasSubstr("different compilers"));
}

TEST_P(Sharding, ASearchIsSplitOnlyByProblem) {
  const std::vector<std::string> options{"--strategy", "random", "--budget", "8"};
  const Json merged = merge(run_shards(2, options));
  EXPECT_EQ(statuses_of(merged), statuses_of(sweep("spin.toml", options)));
  EXPECT_THAT(merged.at("warnings").dump(), HasSubstr("nothing to do"));
}

TEST_P(Sharding, AllDevicesShareTheWorkAndOneConfirms) {
  set_environment("KJIT_HOST_DEVICES", "3");
  const Json merged = sweep("spin.toml", {"--devices", "all"});
  EXPECT_EQ(merged.at("problems")[0].at("best").at("params").at("WORK"), 100);
  EXPECT_EQ(Json::parse(kjit({"history", "--json", "-"}).out).at("runs").size(), 1U);
  const Json again = sweep("spin.toml", {"--devices", "all", "--resume"});
  for (const Json& result : again.at("problems")[0].at("results"))  // only a final is run again
    EXPECT_TRUE(result.at("resumed") || result.at("status") == "ok" ||
                result.at("role") == "control");
  if (GetParam() == Backend::host) {  // what is stored for a device says what ran on it
    const std::vector<bool> resumed =
        column<bool>(sweep("spin.toml", {"--device", "2", "--resume"}), "resumed");
    for (std::size_t place = 0; place < 12; ++place) EXPECT_EQ(resumed[place], place % 3 == 2);
  }
  EXPECT_EQ(statuses_of(merged), statuses_of(sweep("spin.toml")));
}

KJIT_FOR_EACH_DEVICE(Sharding);

}  // namespace
}  // namespace kjit::test
