#include <fmt/core.h>

#include "base/process.hpp"
#include "tests/support/sweeping.hpp"

namespace kjit::test {
namespace {

class Cli : public Sandbox {
 protected:
  Json json_of(std::vector<std::string> arguments, int status = 0) const {
    arguments.insert(arguments.end(), {"--json", "-"});
    const Finished finished = kjit(arguments);
    EXPECT_EQ(finished.status, status) << finished.err;
    return Json::parse(finished.out);
  }

  static std::vector<std::string> compile_line(std::vector<std::string> more = {}) {
    more.insert(more.begin(), {"compile", "-D", "SIZE=4", "-Iinclude", "k.cu", "--entry", "k",
                               "--backend", "host"});
    return more;
  }

  void write_kernel() const {
    write("include/item.h", "using Item = float;");
    write("k.cu",
          "#include <item.h>\n__global__ void k(Item* y) { __shared__ volatile Item s[SIZE]; s[0] "
          "= 1; *y = s[0]; }");
  }
};

TEST_F(Cli, CompileOnlySweepCompilesAllOnceAndNoneAfterARestart) {
  require_compiler(Backend::cuda);
  if (IsSkipped() || HasFailure()) return;
  const std::vector<std::string> line{"sweep",         project_file("tests/cases/gemv.toml"),
                                      "--backend",     "cuda",
                                      "--arch",        "sm_90a",
                                      "--compile-only"};
  const Json cold = json_of(line);
  EXPECT_EQ(cold["compiled"], 241);
  EXPECT_EQ(cold["problems"][0]["results"].size(), 240U);
  EXPECT_EQ(cold["problems"][0]["results"][239]["status"], "compiled");
  EXPECT_EQ(kjit({"daemon", "stop"}).status, 0);
  const Json warm = json_of(line);
  EXPECT_EQ(warm["compiled"], 0);
  EXPECT_EQ(warm["cache_hits"], 241);
}

TEST_F(Cli, CompileReportsWritesAndExplains) {
  write_kernel();
  const Json first = json_of(compile_line({"-o", "k.so", "--explain"}));
  EXPECT_EQ(first["cache_hit"], false);
  EXPECT_EQ(first["shared_bytes"], 16);
  EXPECT_THAT(first["miss_reason"], HasSubstr("nothing compiled from"));
  EXPECT_TRUE(read_file(path("k.so")).starts_with("\177ELF"));
  EXPECT_EQ(json_of(compile_line())["fingerprint"], first["fingerprint"]);
  EXPECT_THAT(kjit(compile_line({"-DMORE", "--explain"})).out,
              HasSubstr("differs from the last compile of this file in the macros"));
  write("include/item.h", "#error broken");
  EXPECT_THAT(json_of(compile_line(), 1)["log"], HasSubstr("item.h:1"));
}

TEST_F(Cli, CacheCommandsMoveAndRemoveEntries) {
  write_kernel();
  json_of(compile_line());
  json_of(compile_line());
  const Json stats = json_of({"cache", "stats"});
  EXPECT_EQ(stats["hits"], 1);
  EXPECT_GT(stats["compile_seconds_saved"], 0);
  EXPECT_EQ(json_of({"cache", "list"}).at(0)["entry"], "k");
  EXPECT_EQ(json_of({"cache", "verify"})["damaged"], 0);
  EXPECT_EQ(json_of({"cache", "export", "saved"})["exported"], 1);
  EXPECT_EQ(json_of({"cache", "prune", "--older-than", "1", "--max-size", "1M"})["removed"], 0);
  EXPECT_EQ(json_of({"cache", "clear"})["removed"], 1);
  EXPECT_EQ(json_of({"cache", "import", "saved"})["imported"], 1);
  EXPECT_EQ(json_of(compile_line())["cache_hit"], true);
  EXPECT_EQ(json_of({"cache", "limit", "1K"})["removed"], 1);
  EXPECT_EQ(json_of({"cache", "stats"})["limit_bytes"], 1024);
}

TEST_F(Cli, DaemonStartsReportsAndStops) {
  EXPECT_EQ(json_of({"daemon", "status"}, 1)["running"], false);
  const Json started = json_of({"daemon", "start"});
  EXPECT_EQ(json_of({"daemon", "status"})["pid"], started["pid"]);
  json_of({"daemon", "stop"});
  EXPECT_FALSE(Client::connect_if_running());
}

TEST_F(Cli, WithNoToolkitItSaysSoAndRunsOnHost) {
  set_environment("KJIT_CUDA_PATH", path("nothing"));
  set_environment("KJIT_HIP_PATH", path("nothing"));
  const Json devices = json_of({"devices"});
  EXPECT_EQ(devices["devices"].at(0)["backend"], "host");
  EXPECT_THAT(devices["unavailable"]["hip"], HasSubstr("KJIT_HIP_PATH"));
  const Finished finished =
      kjit({"sweep", project_file("tests/cases/order.toml"), "--set", "n=64", "--cache", "warm"});
  EXPECT_THAT(finished.err, HasSubstr("runs on the host back end"));
  EXPECT_THAT(finished.out, AllOf(HasSubstr("CPU us"), HasSubstr("Best: sum4 TREE=true"),
                                  HasSubstr("2 ok, 2 wrong"), Not(HasSubstr("\x1b"))));
}

TEST_F(Cli, ShowsAProgressBarOnlyOnATerminal) {
  const std::string line = fmt::format("'{}' sweep '{}' --backend host --compile-only",
                                       built_file("kjit"), project_file("tests/cases/order.toml"));
  set_environment("TERM", "xterm");
  EXPECT_THAT(run_and_capture({{find_program("script"), "-qec", line, "/dev/null"}}).text,
              HasSubstr("] 0/8"));
  EXPECT_THAT(run_and_capture({{"/bin/sh", "-c", line}}).text, Not(HasSubstr("] 0/8")));
}

TEST_F(Cli, UnusableInputExitsWithTwoAndNamesTheCause) {
  const std::string order = project_file("tests/cases/order.toml");
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{"sweep", "absent.toml"}, "cannot read absent.toml"},
      {{"sweep", write("bad.toml", "name = 'a'\nnmae = 1")},
       "bad.toml:2:1: unknown key 'nmae'; did you mean 'name'?"},
      {{"sweep", order, "--set", "BLOK=1"}, "did you mean 'BLOCK'?"},
      {{"sweep", order, "--backend", "metal"}, "metal"},
      {{"sweep", order, "--json", "no/such/folder.json"}, "cannot write no/such/folder.json"},
      {{"compile", order, "--entry", "k", "--backend", "host", "-D1x"}, "'1x' is not a macro name"},
      {{"cache", "import", order}, "not a database"},
      {{"frobnicate"}, "frobnicate"}};
  for (const auto& [arguments, cause] : cases) {
    const Finished finished = kjit(arguments);
    EXPECT_EQ(finished.status, 2) << cause;
    EXPECT_THAT(finished.err, HasSubstr(cause));
  }
}

TEST_F(Cli, TheExampleBenchmarkRuns) {
  const Output output = run_and_capture({{built_file("bench_split_k"), "64", "512"}});
  EXPECT_EQ(output.status, 0) << output.text;
  EXPECT_THAT(output.text, AllOf(HasSubstr("gemv<4, 2, 1>: "), HasSubstr("GB/s")));
}

}  // namespace
}  // namespace kjit::test
