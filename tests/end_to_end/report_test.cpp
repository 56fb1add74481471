#include <fmt/core.h>

#include "base/process.hpp"
#include "tests/support/sweeping.hpp"

namespace kjit::test {
namespace {

const std::string hostile =
    "=cmd|'x' </script><img src=x onerror=document.title='run'> [a](b) \x1b[2J\"\\\n#error";

// Reports on results that are written here.
class Reports : public Sandbox {
 protected:
  static Json row(const std::string& kernel, int a, double time_us) {
    return {
        {"kernel", kernel},
        {"params", {{"A", a % 100}, {"B", a / 100}}},
        {"status", "ok"},
        {"time_us", time_us},
        {"gb_per_s", 1e3 / time_us},
        {"tflop_per_s", 1 / time_us},
        {"interval_us", {{"value", time_us}, {"low", time_us * 0.99}, {"high", time_us * 1.01}}}};
  }

  // The first row is the best.
  std::string results(const std::string& file, const std::vector<Json>& rows,
                      const std::string& device = "GPU") const {
    const Json problem{{"name", device},
                       {"values", {{"N", 1}}},
                       {"best", rows[0]["status"] == "ok" ? rows[0] : Json()},
                       {"results", rows}};
    return write(file, Json{{"format", 1},
                            {"name", device},
                            {"device", {{"backend", "cuda"}, {"name", device}}},
                            {"measured_gb_per_s", 2000},
                            {"problems", {problem}}}
                           .dump());
  }

  std::string hostile_results(int count) const {
    std::vector<Json> rows;
    rows.reserve(count + 1);
    for (int i = 0; i < count; ++i) rows.push_back(row(hostile, i, 10 + i));
    rows.push_back({{"kernel", hostile},
                    {"params", {{"A", hostile}, {"B", -1}}},
                    {"status", "compile_error"},
                    {"message", hostile}});
    return results("r.json", rows, hostile);
  }

  std::string report(const std::string& format, int count = 2) const {
    const Finished finished =
        kjit({"report", hostile_results(count), "--format", format, "-o", "-"});
    EXPECT_EQ(finished.status, 0) << finished.err;
    return finished.out;
  }
};

TEST_F(Reports, ThePageDrawsTenThousandRowsAndRunsNoneOfTheirText) {
  if (find_program("chromium").empty()) GTEST_SKIP() << "there is no chromium";
  const Output browser =
      run_and_capture({{find_program("chromium"), "--headless", "--no-sandbox", "--disable-gpu",
                        "--disable-background-networking", "--user-data-dir=" + path("browser"),
                        "--dump-dom", "file://" + write("r.html", report("html", 10'000))}});
  const std::size_t start = browser.text.find("<main>");
  ASSERT_NE(start, std::string::npos) << browser.text.substr(0, 2000);
  const std::string page = browser.text.substr(start, browser.text.find("</main>") - start);
  for (const char* part :
       {"ranking", "heat-map", "effects", "winners", "roofline", "failures", "method"})
    EXPECT_TRUE(contains(page, fmt::format(R"(id="{}")", part))) << part;
  for (const char* text : {"1 to 12 of 10000", "9.900–10.10", "class=\"roof\"",
                           "<pre>=cmd|'x' &lt;/script&gt;&lt;img"})
    EXPECT_TRUE(contains(page, text)) << text;
  EXPECT_FALSE(contains(page, "NaN") || contains(browser.text, "<title>run"));
}

TEST_F(Reports, NamesAndLogsStayTextInEveryFormat) {
  EXPECT_THAT(report("html"),
              AllOf(Not(HasSubstr("<img")), Not(HasSubstr("src=\"http")), Not(HasSubstr("<link"))));
  EXPECT_THAT(report("markdown"),
              AllOf(HasSubstr("=cmd\\|'x' \\</script\\>\\<img"), HasSubstr("\\[a\\](b) ?"),
                    Not(HasSubstr("\n#error")), HasSubstr("| 10.00 |")));
  EXPECT_THAT(report("csv"),
              AllOf(HasSubstr("\r\n\"'=cmd"), Not(HasSubstr("\"=cmd")), Not(HasSubstr(",=cmd")),
                    HasSubstr(",0,0,ok,10,9.9,10.1,true,"), HasSubstr(",-1,compile_error")));

  const Finished exported = kjit({"export", "r.json", "-o", "policy.hpp"});
  EXPECT_THAT(exported.out + kjit({"compare", "r.json", "r.json"}).out,
              AllOf(HasSubstr("?[2J"), Not(HasSubstr("\x1b"))));
  const Output compiled =
      run_and_capture({{find_program("c++"), "-std=c++17", "-Wall", "-Werror", "-fsyntax-only",
                        write("use.cpp", "#include \"policy.hpp\"")}});
  EXPECT_EQ(compiled.status, 0) << compiled.text;
}

TEST_F(Reports, T4HasWhatItsSchemaRequires) {
  const Json t4 = Json::parse(report("t4"));
  EXPECT_EQ(t4["results"][0]["measurements"][0],
            (Json{{"name", "time"}, {"value", 0.01}, {"unit", "ms"}}));
  EXPECT_EQ(t4["results"][2]["invalidity"], "compile");
  for (const Json& one : t4["results"])
    EXPECT_TRUE(one.at("configuration").is_object() && one.at("times").is_object() &&
                one.at("correctness").is_number());

  const std::string folder = environment_variable("KJIT_TUNING_DATA");
  if (folder.empty())
    GTEST_SKIP() << "KJIT_TUNING_DATA is not set, so the schema itself was not applied";
  const Output checked =
      run_and_capture({{"/usr/bin/python3", "-m", "jsonschema", "-i", write("t4.json", t4.dump()),
                        folder + "/t4-schema.json"}});
  EXPECT_EQ(checked.status, 0) << checked.text;
}

TEST_F(Reports, CompareTellsChangeFromNoise) {
  results("old.json", {row("k", 1, 100)});
  const auto compare = [&](const Json& now, const std::string& device = "GPU") {
    const Finished finished = kjit({"compare", "old.json", results("new.json", {now}, device)});
    return fmt::format("{}: {}{}", finished.status, finished.out, finished.err);
  };
  using ::testing::StartsWith;
  EXPECT_THAT(compare(row("k", 1, 103)),
              AllOf(StartsWith("0:"), HasSubstr("+3.0%  same"), Not(HasSubstr("Warning"))));
  EXPECT_THAT(compare(row("k", 2, 105)), AllOf(StartsWith("1:"), HasSubstr("slower  now A=2")));
  EXPECT_THAT(
      compare(row("k", 1, 90), "Other"),
      AllOf(StartsWith("0:"), HasSubstr("faster"), HasSubstr("the devices differ: GPU and Other")));
  EXPECT_THAT(compare({{"kernel", "k"}, {"params", Json::object()}, {"status", "wrong"}}),
              AllOf(StartsWith("1:"), HasSubstr("broken  wrong")));
  write(
      "none.json",
      R"({"format": 1, "device": {"backend": "cuda"}, "problems": [{"name": "sweep", "values": {"N": 1}, "results": []}]})");
  EXPECT_EQ(kjit({"compare", "old.json", "none.json"}).status, 1);
  EXPECT_THAT(compare(row("another", 1, 100)), StartsWith("2:"));
}

using History = Sweeping;

TEST_P(History, ListsRunsNewestFirstAndGivesOneBack) {
  EXPECT_THAT(kjit({"history"}).out, HasSubstr("No run"));
  const Json first = sweep(edited_case("faults", {}), {"--set", "MODE=0", "--cache", "warm"});
  sweep("faults.toml", {"--set", "MODE=9", "--cache", "warm"});
  restart();
  EXPECT_EQ(client().measurements().size(),
            4U);  // two results and two verdicts, and no bookkeeping
  const Json runs = Json::parse(kjit({"history", "--json", "-"}).out)["runs"];
  ASSERT_EQ(runs.size(), 2U);
  EXPECT_THAT(runs[0]["summary"].get<std::string>(), HasSubstr("MODE=9"));
  EXPECT_EQ(Json::parse(kjit({"history", runs[1]["id"], "--json", "-"}).out), first);
  EXPECT_THAT(kjit({"history", "nothing"}).err, HasSubstr("there is no run 'nothing'"));
}

KJIT_FOR_EACH_DEVICE(History);

}  // namespace
}  // namespace kjit::test
