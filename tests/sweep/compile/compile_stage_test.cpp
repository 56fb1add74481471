#include "sweep/compile/compile_stage.hpp"

#include "tests/support/planned.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

// Runs the stage on one configuration, with made-up outcomes by entry.
class CompileStage : public ::testing::Test {
 protected:
  bool run() {
    state = sweep::compile_configuration(
        planned.planning,
        [&](const Code& code) -> const KernelInfo& { return outcomes.at(code.entry); },
        [](const Code&) { return std::vector<cxx::Parameter>(); }, planned.problems.at(0),
        planned.configurations().at(0));
    return state.result.status == sweep::Status::compiled;
  }
  const sweep::Result& result() const { return state.result; }

  Planned planned{R"(
    buffers.y = { type = "f32", count = 8, role = "out" }
    reference = { source = "k.cu", entry = "plain", grid = 1, block = 1, args = ["y"] }
    [kernel]
    name = "k"
    source = "k.cu"
    require = "registers <= 64"
    launch = [{ entry = "first", grid = 1, block = 1, args = ["y"] }, { entry = "second", grid = 1, block = 1 }])"};
  sweep::CompiledConfiguration state;
  std::map<std::string, KernelInfo> outcomes{
      {"first", {.fingerprint = "f1", .registers = 40, .stack_bytes = 8, .parameter_bytes = {8}}},
      {"second", {.fingerprint = "f2", .registers = 50}},
      {"plain", {.fingerprint = "f3", .registers = 255, .parameter_bytes = {8}}}};
};

TEST_F(CompileStage, RecordsFingerprintsAndTheLargestResources) {
  EXPECT_TRUE(run());
  EXPECT_EQ(result().fingerprint, "f1");
  EXPECT_EQ(result().resources.value().registers, 50U);
  EXPECT_EQ(result().resources.value().stack_bytes, 8U);
  EXPECT_EQ(state.configuration.reference.functions.at(0).compilation()->fingerprint, "f3");
}

TEST_F(CompileStage, PrunesAStepThatBreaksARequirement) {
  outcomes["second"].registers = 65;
  EXPECT_FALSE(run());
  EXPECT_EQ(result().status, sweep::Status::pruned);
}

TEST_F(CompileStage, ABrokenReferenceIsNotTheKernelsError) {
  outcomes["plain"] = {.error = ErrorCode::compile_error, .log = "a typo"};
  EXPECT_FALSE(run());
  EXPECT_EQ(result().status, sweep::Status::skipped);
  EXPECT_THAT(state.reference_failure, HasSubstr("a typo"));
  outcomes["first"] = outcomes["plain"];
  EXPECT_FALSE(run());
  EXPECT_EQ(result().status, sweep::Status::compile_error);
}

TEST_F(CompileStage, AMissingCompilerEndsTheSweep) {
  outcomes["first"] = {.error = ErrorCode::unavailable};
  EXPECT_EQ(error_of([&] { run(); }).code(), ErrorCode::unavailable);
}

}  // namespace

}  // namespace kjit::test
