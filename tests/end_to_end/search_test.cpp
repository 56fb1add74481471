#include <fmt/core.h>
#include <zlib.h>

#include <set>

#include "base/process.hpp"
#include "tests/support/sweeping.hpp"

namespace kjit::test {
namespace {

// A T1 file with no source, and a gzipped T4 file with the quirks of real ones.
class Replays : public Sandbox {
 protected:
  Replays() {
    write("space.json",
          "\xef\xbb\xbf"
          R"*({
      "ConfigurationSpace": {
        "TuningParameters": [{"Name": "x", "Values": "[1, 2] + list(range(4, 64+1, 4))"}, {"Name": "y", "Values": [1, 2, 4, 8]},
                             {"Name": "on", "Values": "[True, False]"}],
        "Conditions": [{"Expression": "4 <= x * y <= 256"}]},
      "KernelSpecification": {"KernelName": "k", "KernelFile": "gone.cu", "ProblemSize": [4096], "LocalSize": {"X": "x"},
        "Arguments": [{"Name": "in", "Type": "float4", "MemoryType": "Vector", "Size": "ProblemSize[0] * max(y)"}]}})*");
    Json rows = Json::array();
    for (int x = 1; x <= 64; ++x) {
      for (int i = 0; i < 8; ++i) {
        const Json value = x == 12 ? Json("RuntimeFailedConfig") : Json(1 + std::abs(x - 24) + i);
        rows.push_back({{"configuration", {{"x", x}, {"y", 1 << i / 2}, {"on", i % 2}}},
                        {"invalidity", x == 12 ? "runtime" : "correct"},
                        {"times", {{"runtimes", {99}}}},
                        {"measurements", {{{"name", "time"}, {"value", value}, {"unit", ""}}}}});
      }
    }
    const std::string text =
        Json{{"metadata", {{"timeunit", "miliseconds"}}}, {"results", rows}}.dump();
    gzFile file = gzopen(path("times.gz").c_str(), "wb");
    gzputs(file, text.c_str());
    gzclose(file);
  }

  Json replay(std::vector<std::string> options, const std::string& space = "space.json",
              const std::string& times = "times.gz") const {
    options.insert(options.begin(), {"sweep", space, "--replay", times, "--json", "-"});
    const Finished finished = kjit(options);
    EXPECT_EQ(finished.status, 0) << finished.err;
    return Json::parse(finished.out);
  }
};

TEST_F(Replays, GiveTheRecordedTimesAndNeedNoDaemon) {
  const Json results = replay({});
  EXPECT_EQ(results["replay"], true);
  EXPECT_EQ(results["problems"][0]["results"].size(), 122U);
  EXPECT_EQ(results["problems"][0]["best"]["params"], (Json{{"x", 24}, {"y", 1}, {"on", false}}));
  EXPECT_EQ(results["problems"][0]["best"]["time_us"], 1000);
  EXPECT_FALSE(Client::connect_if_running());
  EXPECT_THAT(client().measurements(), IsEmpty());
  EXPECT_THAT(kjit({"sweep", "space.json"}).err, HasSubstr("cannot find 'gone.cu'"));
}

TEST_F(Replays, RankOnlyKernelsThatShareAReference) {
  write("two.json", R"({"results": [{"configuration": {"kernel": "a"}, "times": {"runtimes": [2]}},
                                    {"configuration": {"kernel": "b"}, "times": {"runtimes": [1]}}]})");
  const auto replay_with = [&](const std::string& reference_of_b) {
    return replay({}, write("two.toml", R"(
      buffers.y = { type = "f32", count = 8, role = "out" }
      template.k = { source = "k.cu", entry = "k", grid = 1, block = 1, args = ["y"] }
      reference = { extends = "k", entry = "sum" }
      [[kernel]]
      extends = "k"
      name = "a"
      [[kernel]]
      extends = "k"
      name = "b"
    )" + reference_of_b),
                  "two.json");
  };
  EXPECT_EQ(replay_with("")["problems"][0]["best"]["kernel"], "b");

  const Json apart = replay_with("reference = { extends = 'k', entry = 'product' }");
  EXPECT_EQ(apart["problems"][0]["best"], nullptr);
  EXPECT_EQ(apart["problems"][0]["best_by_kernel"].size(), 2U);

  const Json unknown =
      replay_with("reference = { extends = 'k', constants.C = 'C', entry = 'sum<{C}>' }");
  EXPECT_EQ(unknown["problems"][0]["best"], nullptr);
  EXPECT_THAT(unknown["warnings"].at(0).get<std::string>(), HasSubstr("no compiler for constants"));
}

TEST_F(Replays, ASeedDecidesASearch) {
  const auto tried = [&](const std::string& seed) {
    return replay({"--budget", "37", "--seed", seed})["problems"][0]["results"];
  };
  EXPECT_EQ(tried("1").size(), 37U);
  EXPECT_EQ(tried("1"), tried("1"));
  EXPECT_NE(tried("1"), tried("2"));
  EXPECT_EQ(replay({"--strategy", "random", "--budget", "1h"})["problems"][0]["results"].size(),
            122U);
}

TEST_F(Replays, ASearchStartsFromTheValidBestOfResultsOrOfAT4File) {
  write("earlier.json", replay({}).dump());
  // The fastest of all has y = 1, which this space lacks.
  for (const std::string source : {"earlier.json", "times.gz"}) {
    const Json tried = replay(
        {"--budget", "20", "--set", "y=2,4,8", "--start-from", source})["problems"][0]["results"];
    EXPECT_EQ(tried.at(0)["params"], (Json{{"x", 24}, {"y", 2}, {"on", false}})) << source;
    std::set<Json> distinct;
    for (const Json& result : tried) distinct.insert(result["params"]);
    EXPECT_EQ(distinct.size(), 20U);
  }
  const auto refusal = [&](const std::string& source, const std::string& strategy = "guided") {
    return kjit({"sweep", "space.json", "--replay", "times.gz", "--strategy", strategy,
                 "--start-from", source})
        .err;
  };
  EXPECT_THAT(refusal("times.gz", "random"), HasSubstr("needs a guided search"));
  EXPECT_THAT(refusal("space.json"), HasSubstr("takes history, a T4 file or a results file"));
  EXPECT_THAT(
      refusal(write("other.json",
                    R"({"results": [{"configuration": {"x": 1}, "times": {"runtimes": [2]}}]})")),
      HasSubstr("other.json: it has no time for a kernel"));
}

TEST_F(Replays, DamagedFilesAreNamed) {
  const std::string whole = read_file(path("times.gz"));
  for (const std::string& text : {whole.substr(0, whole.size() / 2), std::string("{}"),
                                  std::string(100'000, '['), std::string()}) {
    const Finished finished = kjit({"sweep", "space.json", "--replay", write("bad.gz", text)});
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.err, HasSubstr("bad.gz as a T4 file"));
  }
  EXPECT_THAT(kjit({"sweep",
                    write("bad.json", replace_all(read_file(path("space.json")), "x * y", "x * z")),
                    "--dry-run"})
                  .err,
              HasSubstr("unknown name 'z' in ConfigurationSpace.Conditions[0].Expression"));
}

TEST_F(Replays, ADryRunCountsWhatEachConditionRemoves) {
  const Finished finished = kjit({"sweep", "space.json", "--dry-run", "--json", "-"});
  const Json kernel = Json::parse(finished.out)["problems"][0]["kernels"][0];
  EXPECT_EQ(kernel["combinations"], 144);
  EXPECT_EQ(kernel["configurations"], 122);
  EXPECT_EQ(kernel["memory_bytes"], 2 * 16 * 4096 * 8);
  EXPECT_THAT(finished.err, HasSubstr("22  removed by 4 <= x * y <= 256"));
}

TEST_F(Replays, AMisspeltKeyGetsAWarning) {
  write("space.json", replace_all(read_file(path("space.json")), "Conditions", "Condtions"));
  EXPECT_THAT(
      replay({})["warnings"].at(0).get<std::string>(),
      HasSubstr("does not use 'Condtions' in ConfigurationSpace; did you mean 'Conditions'?"));
}

TEST_F(Replays, RowsThatTheSweepCannotTellApartAreRefused) {
  const std::string file = write("k.toml",
                                 "kernel = { source = 'k.cu', entry = 'k', grid = 1, block = 1, "
                                 "params = { x = [1], y = [1] } }");
  EXPECT_THAT(kjit({"sweep", file, "--replay", "times.gz"}).err,
              HasSubstr("the replay varies 'on'"));
}

TEST_F(Replays, PublicSpacesHaveTheirKnownSizes) {
  const std::string folder = environment_variable("KJIT_TUNING_DATA");
  if (folder.empty()) GTEST_SKIP() << "KJIT_TUNING_DATA is not set";
  for (const auto& [name, size] : {std::pair("convolution", 4362U), {"dedispersion", 11130U}}) {
    const Json results = replay({}, fmt::format("{}/{}.t1.json", folder, name),
                                fmt::format("{}/{}-A100.t4.json.gz", folder, name));
    EXPECT_EQ(results["problems"][0]["results"].size(), size);
    for (const Json& result : results["problems"][0]["results"])
      EXPECT_NE(result["status"], "skipped");
  }
}

using Searching = Sweeping;

TEST_P(Searching, ABudgetBoundsASweepOfAHugeSpaceAndFailuresDoNotEndIt) {
  write("k.cu", "__global__ void k(int* y, int a, int b, int c) { *y = a % 4 == 0 ? b + c : -7; }");
  write("k.toml", R"*(
    buffers.y = { type = "i32", count = 1, role = "out" }
    reference = { source = "k.cu", entry = "k", grid = 1, block = 1, args = ["y", "i32(1)", "i32(0)", "i32(0)"] }
    [kernel]
    source = "k.cu"
    entry = "k"
    params = { A = "range(1000)", B = "range(1, 1001)", C = "range(1000)" }
    grid = 1
    block = 1
    args = ["y", "i32(A)", "i32(B)", "i32(C)"])*");
  const Json results = sweep("k.toml", {"--budget", "30", "--cache", "warm"});
  EXPECT_EQ(results["problems"][0]["space_size"], 1e9);
  ASSERT_EQ(column(results, "status").size(), 30U);
  for (const Json& result : results["problems"][0]["results"])
    EXPECT_EQ(result["status"], result["params"]["A"].get<int>() % 4 == 0 ? "wrong" : "ok");
  EXPECT_EQ(results["problems"][0]["best"]["checked"], true);
  EXPECT_THAT(column(sweep("k.toml", {"--budget", "1ms", "--cache", "warm"}), "status"),
              Not(IsEmpty()));
  EXPECT_EQ(kjit(command("k.toml", {})).status, 2);
}

TEST_P(Searching, StartsFromTheHistoryOfOtherShapesAndResumesWithNothingToDo) {
  write("k.cu", "__global__ void k(int* y, int a, int n) { *y = a + n; }");
  write("k.toml", R"*(cache = "warm"
    problem.N = 1
    buffers.y = { type = "i32", count = 1, role = "out" }
    kernel = { source = "k.cu", entry = "k", params.A = "range(100000)", grid = 1, block = 1, args = ["y", "i32(A)", "i32(N)"] })*");
  const auto tried = [](const Json& results) {
    std::set<Json> params;
    for (const Json& one : column<Json>(results, "params")) params.insert(one);
    return params;
  };
  const Json first = sweep("k.toml", {"--budget", "4", "--start-from", "history"});
  EXPECT_THAT(first["warnings"].dump(), HasSubstr("started at random"));
  std::vector<std::string> options{"--budget", "4",     "--seed",       "9",
                                   "--set",    "N=2,3", "--start-from", "history"};
  EXPECT_EQ(tried(sweep("k.toml", options)), tried(first));
  options.emplace_back("--resume");
  EXPECT_THAT(column<bool>(sweep("k.toml", options), "resumed", 1),
              ElementsAre(true, true, true, true));
}

TEST_P(Searching, ADryRunAndACompileOnlyRunPlanForTheDevicesMultiprocessors) {
  write("k.cu", "template <int N> __global__ void k(int* y) { *y = N; }");
  write("k.toml", R"*(
    buffers.y = { type = "i32", count = "1024 * multiprocessors", role = "scratch" }
    [kernel]
    source = "k.cu"
    entry = "k<{multiprocessors}>"
    grid = 1
    block = 1
    args = ["y"])*");
  const std::uint32_t count = device().info().multiprocessors;
  const Json survey = sweep("k.toml", {"--dry-run", "--cache", "warm"});
  EXPECT_EQ(survey["problems"][0]["kernels"][0]["memory_bytes"], 2 * 4096 * count);
  EXPECT_EQ(sweep("k.toml", {"--compile-only"})["compiled"], 1);
  EXPECT_EQ(sweep("k.toml", {"--cache", "warm"})["compiled"], 0);
}

KJIT_FOR_EACH_DEVICE(Searching);

class LargeSweeps : public Sandbox {
 protected:
  // A block of no threads is refused, so each value of A has one configuration that fails.
  LargeSweeps() {
    write("k.cu", "__global__ void k(int a) {}");
    write("k.toml", R"*(
      problem.N = [1, 2]
      kernel = { source = "k.cu", entry = "k", params = { A = "range(3)", B = "range(5)" }, grid = 1, block = "B", args = ["i32(A)"] })*");
  }

  Finished sweep(std::vector<std::string> options) const {
    options.insert(options.begin(), {"sweep", "k.toml", "--backend", "host"});
    return kjit(options);
  }
};

TEST_F(LargeSweeps, CompileInBatchesAndStillReportEveryResult) {
  const Finished finished = sweep({"--compile-only", "--set", "A=range(2001)", "--json", "-"});
  EXPECT_THAT(finished.err, AllOf(HasSubstr("8004 compiled, 2001 launch_error"),
                                  HasSubstr("1 compiled, 0 from the cache")));
  const Json large = Json::parse(finished.out)["problems"];
  const Json small = Json::parse(sweep({"--compile-only", "--json", "-"}).out)["problems"];
  for (const int problem : {0, 1}) {
    const Json& results = large[problem]["results"];
    ASSERT_EQ(results.size(), 10'005U);
    EXPECT_EQ(large[problem]["space_size"], 10'005);
    EXPECT_EQ(Json(results.begin(), results.begin() + 15), small[problem]["results"]);
    EXPECT_EQ(results.back()["params"], (Json{{"A", 2000}, {"B", 4}}));
  }
}

TEST_F(LargeSweeps, PastTheLimitOfOneRunAreRefused) {
  EXPECT_THAT(sweep({"--set", "A=range(100001)"}).err,
              AllOf(HasSubstr("at most 1000000 configurations"), HasSubstr("--shard")));
  EXPECT_THAT(sweep({"--set", "A=range(100001)", "--budget", "600000"}).err,
              HasSubstr("lower --budget"));
}

}  // namespace
}  // namespace kjit::test
