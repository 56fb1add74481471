#include <fmt/core.h>

#include "kjit/sweep.hpp"
#include "tests/support/npy_file.hpp"
#include "tests/support/sweeping.hpp"

namespace kjit::test {
namespace {

// The sweeps in tests/cases/verdicts, in each of which a wrong or slower kernel could win.
class Verdicts : public Sweeping {
 protected:
  static std::string file(const std::string& name) { return case_file("verdicts/" + name); }

  // A copy of one of them in the test's folder, with some text of its sweep file replaced.
  std::string edited(const std::string& name, const std::string& from,
                     const std::string& to) const {
    for (const std::string& beside : list_directory(parent_path(file(name))))
      write(file_name(beside), read_file(beside));
    EXPECT_THAT(read_file(file(name)), HasSubstr(from));
    return write(file_name(name), replace_all(read_file(file(name)), from, to));
  }

  static const Json& best(const Json& results) { return results.at("problems").at(0).at("best"); }
};

TEST_P(Verdicts, TinyOutputsAreReallyCompared) {
  const Json softmax = sweep(file("small-outputs/softmax.toml"));
  EXPECT_THAT(column(softmax, "status"), ElementsAre("ok", "wrong", "wrong"));
  EXPECT_EQ(best(softmax).at("checked"), true);
  const Json sgd = sweep(file("small-outputs/sgd.toml"));
  EXPECT_THAT(column(sgd, "status"), ElementsAre("ok", "wrong"));
  EXPECT_EQ(best(sgd).at("checked"), true);
}

TEST_P(Verdicts, AStatedToleranceThatANullAnswerWouldPassIsNotACheck) {
  const Json softmax =
      sweep(edited("small-outputs/softmax.toml", "[reference]", "[reference]\natol = 1e-3"),
            {"--cache", "warm"}, 1);
  EXPECT_THAT(column<bool>(softmax, "checked"), ElementsAre(false, false, false));
  EXPECT_THAT(
      column(softmax, "message")[0],
      AllOf(HasSubstr("y: a kernel that writes zeros would pass"), HasSubstr("atol = 0.001")));
  const Finished sgd =
      kjit({"sweep", edited("small-outputs/sgd.toml", "[reference]", "[reference]\natol = 1e-3"),
            "--backend", std::string(to_string(GetParam()))});
  EXPECT_THAT(sgd.out, AllOf(HasSubstr("w: a kernel that leaves it as it started would pass"),
                             Not(HasSubstr("checked against"))));
}

TEST_P(Verdicts, ALongSumInAnotherOrderPasses) {
  const Json results = sweep(file("sum-order/s.toml"));
  EXPECT_THAT(column(results, "status"), ElementsAre("ok", "ok"));
  EXPECT_THAT(column<bool>(results, "checked"), ElementsAre(true, true));
}

TEST_P(Verdicts, AnOutputThatOnlyOneSideHasIsNamed) {
  const Json results = sweep(file("uncompared-output/s.toml"), {"--cache", "warm"}, 1);
  EXPECT_THAT(column<bool>(results, "checked"), ElementsAre(false, false));
  EXPECT_THAT(column(results, "message"),
              ::testing::Each(HasSubstr("s: the reference lacks this output")));

  const Json swapped = sweep(edited("uncompared-output/s.toml", "[reference]", R"*([[kernel]]
    source = "k.cu"
    entry = "ref"
    grid = 64
    block = 256
    args = ["y", "x", "i32(n)"]
    reference = { source = "k.cu", entry = "both<false>", grid = 64, block = 256, args = ["y", "s", "x", "i32(n)"] }
    [reference])*"),
                             {"--cache", "warm"}, 1);
  EXPECT_THAT(column(swapped, "message")[2], HasSubstr("s: only the reference has this output"));
  EXPECT_FALSE(column<bool>(swapped, "checked")[2]);
}

TEST_P(Verdicts, KernelsWithDifferentOutputsAreNotRankedTogether) {
  const Json results = sweep(edited("uncompared-output/s.toml", "[reference]", R"*([[kernel]]
    source = "k.cu"
    entry = "ref"
    grid = 64
    block = 256
    args = ["y", "x", "i32(n)"]
    [reference])*"),
                             {"--cache", "warm"}, 1);
  EXPECT_THAT(column<bool>(results, "checked"), ElementsAre(false, false, true));
  EXPECT_TRUE(best(results).is_null());
}

TEST_P(Verdicts, AKernelThatStopsWorkingAfterItsCheckIsWrong) {
  const Json results = sweep(edited("stops-working/s.toml", "n = 1048576", "n = 4096"));
  EXPECT_THAT(column(results, "status"), ElementsAre("ok", "wrong"));
  EXPECT_THAT(column(results, "message")[1], HasSubstr("after timing"));
}

TEST_P(Verdicts, AnInPlaceKernelIsTimedOnItsStatedInput) {
  const std::string sort = edited("in-place-sort/s.toml", "n = 4096", "n = 1024");
  for (const char* mode : {"warm", "rotate", "flush"})
    EXPECT_EQ(best(sweep(sort, {"--cache", mode})).at("params").at("ALGO"), 1) << mode;
}

TEST_P(Verdicts, AReadPastTheEndIsFoundWhereNanIsIgnored) {
  EXPECT_THAT(column(sweep(file("read-past-end/s.toml")), "status"), ElementsAre("ok", "wrong"));
}

KJIT_FOR_EACH_DEVICE(Verdicts);

using HostVerdicts = Sandbox;

TEST_F(HostVerdicts, AMissingBarrierAndUnwrittenSharedMemoryAreWrong) {
  const sweep::SweepResult results =
      sweep::Sweep::file(project_file("tests/cases/verdicts/shared-memory/s.toml"),
                         {.backend = Backend::host})
          .run();
  const std::vector<sweep::Result>& all = results.problems.at(0).results;
  EXPECT_EQ(all.at(0).status, sweep::Status::ok);
  EXPECT_EQ(all.at(1).status, sweep::Status::wrong);
  EXPECT_EQ(all.at(2).status, sweep::Status::wrong);
}

// Saves a file once the sweep has finished its first problem.
class Saver : public sweep::Observer {
 public:
  Saver(std::string path, std::string contents)
      : path_(std::move(path)), contents_(std::move(contents)) {}
  void problem_finished(const sweep::ProblemResult& /*problem*/) override {
    write_file(path_, contents_);
  }

 private:
  std::string path_;
  std::string contents_;
};

TEST_F(HostVerdicts, AFileThatIsSavedDuringASweepStopsIt) {
  write("f.h", "#define WORK 1");
  write("x.npy", npy_file<float>("<f4", "(2,)", {1, 2}));
  write("k.cu",
        "#include \"f.h\"\n__global__ void k(float* y, const float* x) { *y = WORK * N * *x; }");
  // A search compiles each problem's code only when it gets there.
  const sweep::Sweep job =
      sweep::Sweep::text(R"*(
      cache = "warm"
      problem = { N = [1, 2] }
      buffers = { x = { type = "f32", fill = "npy('x.npy')" }, y = { type = "f32", count = 1, role = "out" } }
      kernel = { source = "k.cu", entry = "k", defines = "N", grid = 1, block = 1, args = ["y", "x"] })*",
                         path("s.toml"), {.backend = Backend::host, .budget = "5"});
  for (Saver saver : {Saver(path("f.h"), "#define WORK 2"),
                      Saver(path("x.npy"), npy_file<float>("<f4", "(2,)", {3, 4}))}) {
    const Error error = error_of([&] { job.run({.observer = &saver}); });
    EXPECT_EQ(error.code(), ErrorCode::file_changed);
    EXPECT_THAT(error.what(), ::testing::ContainsRegex("(f.h|x.npy) changed during the sweep"));
  }
}

class Refusals : public EachCompiler {
 protected:
  Finished compile_only(const std::string& file) const {
    const Target chosen = target();
    std::vector<std::string> arguments{"sweep", file, "--compile-only", "--backend",
                                       std::string(to_string(chosen.backend))};
    if (!chosen.arch.empty()) arguments.insert(arguments.end(), {"--arch", chosen.arch});
    return kjit(arguments);
  }

  Finished compile_only(const std::string& source, const std::string& keys) const {
    write("k.cu", source);
    return compile_only(write("s.toml",
                              "buffers.y = { type = 'f32', count = 8, role = 'out' "
                              "}\n[kernel]\nsource = 'k.cu'\ngrid = 1\n" +
                                  keys));
  }
};

TEST_P(Refusals, CompileOnlyNamesAllThatIsWrongWithALaunch) {
  const Finished finished =
      compile_only(project_file("tests/cases/verdicts/impossible-launch/s.toml"));
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(
      finished.out,
      AllOf(HasSubstr("takes 2 arguments, but is given 3"), HasSubstr("argument 2 has 4 bytes"),
            HasSubstr("the block (4096, 1, 1)"), HasSubstr("1000000 of dynamic shared memory")));
}

TEST_P(Refusals, AScalarOfTheWrongKindIsRefused) {
  const std::string source = R"(typedef float Real;
      template <class T> __global__ void scale(float* y, T a, unsigned n) { *y = a * n; }
      __global__ void named(float* y, Real a, unsigned n) { *y = a * n; }
      extern "C" __global__ void plain(float* __restrict__ y, const float a, unsigned int n) { *y = a * n; })";
  for (const std::string entry : {"scale<float>", "named", "plain"}) {
    const std::string keys = fmt::format("block = 1\nentry = '{}'\nargs = ", entry);
    EXPECT_THAT(compile_only(source, keys + "['y', 'i32(2)', 'f32(1)']").out,
                AllOf(HasSubstr("argument 2 is i32, but the kernel's parameter is f32"),
                      HasSubstr("argument 3 is f32")));
    EXPECT_EQ(compile_only(source, keys + "['y', 'f32(2)', 'i32(1)']").status, 0) << entry;
  }
}

TEST_P(Refusals, CompileOnlyKnowsAGpuKernelsLaunchBounds) {
  if (GetParam() == Backend::host) GTEST_SKIP() << "the host finds them when it launches";
  const std::string source = "__global__ void __launch_bounds__(128) k(float* y) { *y = 1; }";
  EXPECT_THAT(compile_only(source, "entry = 'k'\nblock = 256\nargs = 'y'").out,
              HasSubstr("256 threads is over the 128"));
  EXPECT_EQ(compile_only(source, "entry = 'k'\nblock = 128\nargs = 'y'").status, 0);
}

KJIT_FOR_EACH_COMPILER(Refusals);

}  // namespace

}  // namespace kjit::test
