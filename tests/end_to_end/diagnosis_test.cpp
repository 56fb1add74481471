#include <csignal>
#include <filesystem>
#include <thread>

#include "base/fd.hpp"
#include "base/process.hpp"
#include "base/scope_exit.hpp"
#include "tests/support/sweeping.hpp"

namespace kjit::test {
namespace {

class Diagnosis : public Sweeping {
 protected:
  // `value` is in a header. The second kernel is always wrong.
  std::string two_kernels() const {
    write("value.h", "constexpr int value = 7;");
    write("k.cu", R"(#include "value.h"
      template <int P> __global__ void good(int* y) { *y = value; }
      __global__ void bad(int* y) { *y = 1; }
      __global__ void reference(int* y) { *y = 7; })");
    return write("job.toml", R"(
      cache = "warm"
      buffers.y = { type = "i32", count = 1, role = "out" }
      template.one = { source = "k.cu", grid = 1, block = 1, args = "y" }
      reference = { extends = "one", entry = "reference" }
      kernel = [{ extends = "one", entry = "good<{P}>", params.P = [1, 2, 3] }, { extends = "one", entry = "bad" }])");
  }
};

TEST_P(Diagnosis, EachBugCanBePlacedFromItsMessage) {
  const Json results = sweep(case_file("diagnosis/why-wrong/s.toml"));
  EXPECT_THAT(
      column(results, "message"),
      ElementsAre(
          "",
          AllOf(
              HasSubstr("y[5, 36] is "), HasSubstr("rtol = "),
              HasSubstr("all are in rows from 5 on, in the last column, and have the wrong sign")),
          HasSubstr("y: 4 bytes were written past its end"), HasSubstr("illegal"),
          AllOf(HasSubstr("k.cu:11"), HasSubstr("my tile index is off")),
          HasSubstr("y[0, 3] is 0, but should be"), HasSubstr("misaligned")));
  const Json map = results["problems"][0]["results"][1]["error_maps"].at(0);
  EXPECT_EQ(map["rows"].front(), std::string(37, '0'));
  EXPECT_EQ(map["rows"].back(), std::string(36, '0') + "9");
}

TEST_P(Diagnosis, ARunIsNarrowedToAKernelOrToItsChecks) {
  const std::string file = two_kernels();
  EXPECT_THAT(column(sweep(file, {"--kernel", "good"}), "kernel"),
              ElementsAre("good", "good", "good"));
  EXPECT_THAT(kjit(command(file, {"--kernel", "god"})).err, HasSubstr("has only good, bad"));

  const Json checked = sweep(file, {"--check-only"}, 1);
  EXPECT_THAT(column(checked, "status"), ElementsAre("ok", "ok", "ok", "wrong"));
  EXPECT_THAT(column<Json>(checked, "time_us"), ::testing::Each(Json()));
  EXPECT_EQ(checked["problems"][0]["error"], "1 of 4 configurations failed");
  write("checked.json", sweep(file, {"--check-only", "--kernel", "good"}).dump());
  EXPECT_THAT(kjit({"report", "checked.json", "-o", "-", "--format", "markdown"}).out,
              HasSubstr("checked and not timed"));
}

TEST_P(Diagnosis, AnErrorThatConfigurationsShareIsPrintedOnce) {
  const std::string file = two_kernels();
  write("value.h", "constexpr int value = 8;");
  const std::string text = kjit(command(file, {"--kernel", "good"})).err;
  EXPECT_THAT(text, AllOf(HasSubstr("wrong good P=1 and 2 others: "), Not(HasSubstr("P=2"))));
}

TEST_P(Diagnosis, AWatchRunsAgainAtEachSaveAndOutlivesMistakesAndMissingFiles) {
  std::vector<std::string> arguments = command(two_kernels(), {"--watch", "--kernel", "good"});
  arguments.insert(arguments.begin(), built_file("kjit"));
  const Fd json = memory_file("");
  const Fd output = memory_file("");
  const pid_t pid =
      spawn({.arguments = arguments, .descriptors = {{json.get(), 1}, {output.get(), 2}}});
  const ScopeExit stop([&] {
    ::kill(pid, SIGTERM);
    wait_for_exit(pid);
  });
  std::size_t seen = 0;
  const auto next_run = [&] {
    for (int waits = 0; waits < 6000; ++waits) {
      const std::string text = read_file(output.proc_path()).substr(seen);
      if (const std::size_t end = text.find("Ctrl-C stops"); end != std::string::npos) {
        seen += end + 1;
        return text.substr(0, end);
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    return std::string("no run");
  };
  EXPECT_THAT(next_run(), HasSubstr("Best: good"));
  write("value.h", "constexpr int value = 8;");
  EXPECT_THAT(next_run(),
              AllOf(HasSubstr("value.h was saved"), HasSubstr("y[0] is 8"), HasSubstr("broken")));
  write("value.h", "constexpr int value = typo;");
  EXPECT_THAT(next_run(), HasSubstr("typo"));
  const std::string sweep_file = read_file(path("job.toml"));
  write("job.toml", sweep_file + "\nsed = 1");
  EXPECT_THAT(next_run(), HasSubstr("did you mean 'seed'"));
  write("value.h", "constexpr int value = 7;");
  EXPECT_THAT(next_run(), HasSubstr("did you mean 'seed'"));
  write("job.toml", sweep_file);
  EXPECT_THAT(next_run(),
              AllOf(HasSubstr("Best: good"), HasSubstr("was compile_error, and is now ok")));

  write("value.h", "#include \"later/value.h\"");
  EXPECT_THAT(next_run(), HasSubstr("compile_error"));
  make_directories("later");
  write_file("later/value.h", "constexpr int value = 7;");
  EXPECT_THAT(next_run(), HasSubstr("Best: good"));
  write("job.toml", "include = ['later.toml']\n" + sweep_file);
  EXPECT_THAT(next_run(), HasSubstr("later.toml"));
  write_file("later.toml", "seed = 2");
  EXPECT_THAT(next_run(), HasSubstr("Best: good"));

  write("job.toml", replace_all(sweep_file, "grid = 1", "include_dirs = 'made', grid = 1"));
  EXPECT_THAT(next_run(), HasSubstr("Best: good"));
  write("value.h", "#include <made.h>");
  EXPECT_THAT(next_run(), HasSubstr("compile_error"));
  make_directories("staged");
  write_file("staged/made.h", "constexpr int value = 7;");
  std::filesystem::rename("staged", "made");
  EXPECT_THAT(next_run(), HasSubstr("Best: good"));
}

KJIT_FOR_EACH_DEVICE(Diagnosis);

class GpuDiagnosis : public Sweeping {};

TEST_P(GpuDiagnosis, AnArrayOnTheStackIsFlagged) {
  const std::vector<Json> flags =
      column<Json>(sweep(case_file("diagnosis/why-slow/s.toml")), "flags");
  EXPECT_THAT(flags.at(0).dump(), HasSubstr("stack: each thread keeps 256 bytes"));
  EXPECT_THAT(flags.at(1).dump(), Not(HasSubstr("stack")));
}

INSTANTIATE_TEST_SUITE_P(Gpu, GpuDiagnosis, ::testing::Values(Backend::cuda),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace kjit::test
