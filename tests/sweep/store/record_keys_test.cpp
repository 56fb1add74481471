#include "sweep/store/record_keys.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "kjit/sweep.hpp"
#include "spec/plan/formulas.hpp"
#include "spec/plan/keys.hpp"
#include "sweep/store/journal.hpp"
#include "tests/support/planned.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

// Users' stored measurements are found by these keys. If a test here fails, a change would orphan
// them: undo the change, and do not edit the expected value.

// One of everything that a key can hold.
constexpr const char* everything = R"*(
  seed = 7
  problem = { N = 64, SCALE = 0.5 }
  [buffers]
  x = { type = "f16", count = "N * N", fill = "normal(0, 0.25)" }
  table = { type = "i32", count = 4, fill = "randint(0, 9)", rotate = false }
  y = { type = "f32", count = "N", role = "out", rtol = 1e-3 }
  [[kernel]]
  source = "k.cu"
  entry = "k<{T}>"
  role = "control"
  must_differ = ["y"]
  params = { T = ["half"], FAST = [true] }
  defines = ["FAST"]
  options = ["-O2"]
  grid = ["N", 2]
  block = 32
  cluster = 2
  shared_bytes = 512
  args = ["y + 1", ["i32(65)", "x + 8"], { tensor_map = "x", shape = ["N", "N"], box = [8, 16], swizzle = 32 }]
  symbols = { lookup = "table" }
  bytes = "2 * N * N"
  setup = [{ entry = "pack", grid = 1, block = 1, args = ["x"] }]
  reference = { library = "cublas", entry = "gemm_nt", args = ["y", "x"] })*";

// The method is the one part of a key that may change, so that results are measured again.
constexpr int first_method = 1;

std::string without_zeros(const std::string& key) { return replace_all(key, {"\0", 1}, ""); }

TEST(RecordKeys, ThePartsOfAConfigurationKeepTheirFormat) {
  Planned planned(everything);
  const spec::Configuration& configuration = planned.configurations().at(0);
  const LaunchPlan& launch = configuration.launch;
  EXPECT_EQ(key_of(planned.problems[0].values), "N=64 SCALE=0.5");
  EXPECT_EQ(key_of(configuration.params), "T=half FAST=true");
  EXPECT_EQ(spec::key_of(launch.functions.at(0)),
            "cuda13:/project/k.cu0:3:-O2;;7:k<half>4:FAST4:true");
  EXPECT_EQ(key_of(configuration.buffers.at("x")), "x:f16[4096],in,normal(0,0.25),7,true,0:;");
  EXPECT_EQ(without_zeros(step_key(configuration, launch, launch.steps.at(0))),
            "<64x2x1,32x1x1,512,2x1x1>(8:@0=y+1,16:A@8=x+8,128:@0=x+0[64,64;8,16;;32;128])6:"
            "lookup5:table;");
}

TEST(RecordKeys, EachKindOfCodeKeepsItsFormat) {
  Planned planned(R"(
    buffers.y = { type = "f32", count = 8, role = "out" }
    reference = { library = "{'own'}.so", entry = "plain", args = ["y"], backend = "host" }
    [kernel]
    name = "k"
    source = "k.cu"
    launch = [{ launcher = "run", args = ["y", "stream"] }, { library = "cublas", entry = "gemm_nn" }])");
  const spec::Configuration& configuration = planned.configurations().at(0);
  EXPECT_EQ(spec::key_of(configuration.launch.functions.at(0)),
            "cuda13:/project/k.cu0:;;launcher;17:run(f32*, stream)");
  EXPECT_EQ(spec::key_of(configuration.launch.functions.at(1)), "cuda0:6:cublas;;7:gemm_nn");
  EXPECT_EQ(spec::key_of(configuration.reference.functions.at(0)),
            "host0:15:/project/own.so23:-fno-sanitize=alignment;;5:plain");
  EXPECT_EQ(step_key(configuration, configuration.launch, configuration.launch.steps.at(1)),
            "<1x1x1,1x1x1,0,1x1x1>();");
  EXPECT_THAT(launch_formulas(planned.spec, configuration), HasSubstr(";1;1;0;1;y;0;"));
}

TEST(RecordKeys, AWholeConfigurationKeepsItsKey) {
  Planned planned(everything);
  spec::Configuration& configuration = planned.configurations().at(0);
  configuration.setup.functions.at(0).compilation()->fingerprint = "aa";
  configuration.launch.functions.at(0).compilation()->fingerprint = "bb";
  sweep::FileVersions files;
  sweep::ResultKeys keys({.name = "GPU", .uuid = "GPU-1", .driver = "580", .multiprocessors = 132},
                         CacheMode::flush, files, first_method);
  EXPECT_EQ(keys.key_for(configuration), "97978eb4ac9462a625498d6466eb6ae4");
}

// The first release's own sweep of tests/cases/order.toml, with the device and binaries that it
// had.
using StoredKeys = Sandbox;

TEST_F(StoredKeys, FindEveryResultVerdictAndWinnerOfTheFirstRelease) {
  write("home/measurements.db", read_file(project_file("tests/releases/0.1.0/measurements.db")));
  const sweep::SweepResult stored =
      sweep::read_results(project_file("tests/releases/0.1.0/results.json"));
  const std::string file = project_file("tests/cases/order.toml");
  Planned planned(read_file(file), file);
  planned.spec.cache = stored.cache;
  planned.spec.folder.clear();  // its winners have no project
  sweep::FileVersions files;
  sweep::Journal journal(client(), planned.spec, stored.device,
                         {stored.device, stored.cache, files, first_method});

  const sweep::ProblemResult& verdict = stored.problems.at(0);
  std::vector<std::string> keys;
  for (spec::Configuration& configuration : planned.configurations()) {
    const sweep::Result& result = verdict.results.at(keys.size());
    configuration.launch.functions.at(0).compilation()->fingerprint = result.fingerprint;
    configuration.reference.functions.at(0).compilation()->fingerprint =
        verdict.results[0].fingerprint;
    keys.push_back(journal.key_for(configuration));
    EXPECT_EQ(journal.find_result(keys.back()).value().status, result.status);
  }
  EXPECT_EQ(journal.find_verdict(keys, verdict).value().best, verdict.best);
  const Measurement winner = journal.winner_rows(planned.problems[0], verdict).at(0);
  EXPECT_EQ(client().measurements({{winner.key}}).at(0).time_us, winner.time_us);
}

TEST_F(StoredKeys, AJobKeepsItsIdentity) {
  write("k.cu", "// a source");
  const sweep::Sweep job = sweep::Sweep::text(
      "kernel = { source = 'k.cu', entry = 'k', grid = 1, block = 1, params = { A = 1 } }",
      "k.toml", {.overrides = {"A=2"}, .seed = 3, .budget = "5"});
  EXPECT_EQ(job_identity(job.loaded()), "65321e74685c8b81865b07283b36dad3");
}

}  // namespace

}  // namespace kjit::test
