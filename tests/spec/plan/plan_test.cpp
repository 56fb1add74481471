#include "spec/plan/plan.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "spec/file/names.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

// Plans tests/cases/gemv.toml, with no daemon.
class Plans : public ::testing::Test {
 protected:
  std::vector<spec::Problem> plan(const std::string& from = "", const std::string& to = "",
                                  const std::vector<std::string>& overrides = {}) {
    const std::string file = project_file("tests/cases/gemv.toml");
    EXPECT_THAT(read_file(file), HasSubstr(from));
    spec_ = spec::parse_sweep(replace_all(read_file(file), from, to), file);
    for (const std::string& assignment : overrides) spec::apply_override(spec_, assignment);
    spec::check_names(spec_);
    spec::require_runnable(spec_);
    const spec::Planning planning{spec_, Backend::cuda, nullptr};
    std::vector<spec::Problem> problems = list_problems(planning);
    add_all_configurations(planning, nullptr, problems);
    return problems;
  }

 private:
  spec::SweepSpec spec_;
};

TEST_F(Plans, CrossParametersInTheFilesOrderAndEvaluateEverything) {
  const std::vector<spec::Configuration> all = plan().at(0).configurations;
  ASSERT_EQ(all.size(), 240U);
  const spec::Configuration& last = all.back();
  EXPECT_EQ(describe(all[1].params), "block_size_x=32 ROWS=1 VEC=1 UNROLL=2");
  EXPECT_EQ(last.launch.steps.at(0).geometry.grid.x, 16);
  EXPECT_EQ(last.launch.functions.at(0).variant().defines.at(0).value, "512");
  EXPECT_EQ(last.launch.steps[0].arguments.at(3).bytes, std::string("\0\x08\0\0", 4));
  EXPECT_EQ(last.buffers.at("W").spec.count, 2048U * 5120);
  EXPECT_EQ(last.compared.at("y").tolerance.value().atol, 1e-2);
  EXPECT_EQ(last.bytes, 2.0 * 2048 * 5120);
}

TEST_F(Plans, MemoryToCheckIncludesTheCopiesThatAProgramsReferenceGets) {
  spec::Configuration configuration = plan().at(0).configurations.at(0);
  const auto size_of = [&](const char* name) {
    return configuration.buffers.at(name).spec.size_bytes();
  };
  const std::uint64_t inputs = size_of("W") + size_of("x");
  EXPECT_EQ(configuration.bytes_to_check(), 2 * inputs + 3 * size_of("y"));

  spec::KernelDecl kernel = *configuration.kernel;
  kernel.functions.reference = [](auto&&...) { return std::map<std::string, spec::Data>(); };
  configuration.kernel = &kernel;
  EXPECT_EQ(configuration.bytes_to_check(), 3 * inputs + 3 * size_of("y"));
}

TEST_F(Plans, OverridesReplaceValuesAndWhereRemovesPoints) {
  const auto problems =
      plan("", "", {"K=128,256", "gemv.ROWS=1", "UNROLL=range(1, 3)", "block_size_x=32,32"});
  EXPECT_EQ(problems.at(0).configurations.size(), 4U);  // K = 128 rules out VEC = 4
  EXPECT_EQ(problems.at(1).configurations.size(), 6U);
}

TEST_F(Plans, ListedTuplesAreCrossedWithParametersThatMayDependOnThem) {
  const auto problems = plan(
      "params = { block_size_x = [32, 64, 128, 256, 512], ROWS = [1, 2, 4, 8], VEC = [1, 2, 4], "
      "UNROLL = [1, 2, 4, 8] }",
      "configs = [{ ROWS = 1, VEC = 2 }, { VEC = 4, ROWS = 2 }]\nparams = { block_size_x = 64, "
      "UNROLL = 'range(ROWS)' }");
  EXPECT_EQ(describe(problems.at(0).configurations.at(2).params),
            "ROWS=2 VEC=4 block_size_x=64 UNROLL=1");
  EXPECT_EQ(problems[0].configurations.size(), 3U);
}

TEST_F(Plans, TakeFilesAsPeopleSaveAndTypeThem) {
  EXPECT_EQ(plan("\n", "\r\n").at(0).configurations.size(), 240U);
  EXPECT_EQ(plan("# 240", "\xef\xbb\xbf# 240").at(0).configurations.size(), 240U);
  for (const char* name : {"\"FP16\"", "\"half\"", "\"float16\""}) {
    EXPECT_EQ(plan("\"f16\"", name).at(0).configurations[0].buffers.at("x").spec.type,
              ElementType::f16);
  }
}

TEST_F(Plans, DotsAndBracketsInStringsAndCommentsAreNotNesting) {
  const std::string deep = std::string(100, '[') + std::string(100, '.');
  for (const std::string& name : {fmt::format("\"\\\"{}\"", deep), fmt::format("'\\' # '{}", deep),
                                  fmt::format("'''\n'{}''''", deep)})
    EXPECT_EQ(plan("name = \"gemv\"", "name = " + name).size(), 1U) << name;
}

TEST_F(Plans, MistakesGetTheirLineColumnAndCause) {
  const std::vector<std::array<const char*, 3>> cases{
      {"\"N // rows_per_block\"", "\"N // ROW\"",
       "gemv.toml:21:15: unknown name 'ROW' in grid; did you mean 'ROWS'?"},
      {"where =", "wher =", "gemv.toml:20:1: unknown key 'wher' in kernel; did you mean 'where'?"},
      {"K = 5120", "K = = 5120", "gemv.toml:6:5: "},
      {"K = 5120", "K = 5\u00d71024", "gemv.toml:6:6: "},
      {"[buffers]", "[=buffers]", "gemv.toml:8:2: "},
      {"K = 5120", "K = 5120\nVEC = 2",
       "gemv.toml:18:73: 'VEC' is defined again in params; it is also on line 7"},
      {"32 * ROWS\"", "32 * rows_per_block\"", "'rows_per_block' depends on itself"},
      {"\"f32\"", "\"f33\"", "gemv.toml:11:15: unknown type 'f33' in type; the types are f64,"},
      {"\"out\"", "\"output\"",
       "gemv.toml:11:41: 'output' is not one of in, out, inout, scratch in role"},
      {"normal(0, 1)", "norml(0, 1)", "did you mean 'normal'?"},
      {"normal(0, 1)", "uniform(1, 0)", "uniform needs low < high"},
      {"\"i32(K)\"", "\"K\"", "gemv.toml:23:35: the number 5120 has no type in args; cast it"},
      {"\"gemv.cu\"", "\"gemm.cu\"", "gemv.toml:15:10: cannot find 'gemm.cu' in source"},
      {"\"UNROLL\"]", "\"UNROL\"]", "unknown name 'UNROL' in defines; did you mean 'UNROLL'?"},
      {"(64 * VEC)", "(VEC - 2)",
       "division by zero in where\n  with N=2048 K=5120 block_size_x=32 ROWS=1 VEC=2"},
      {", role = \"out\"", "", "none of the outputs of 'gemv' is given in reference"},
      {"rtol = 1e-4", "rtol = 1e-4\nexact = true", "'exact' is given beside a tolerance"},
      {"block = [64]\n", "", "'block' is missing in reference"}};
  for (const auto& edit : cases)
    EXPECT_THAT(error_of([&] { plan(edit[0], edit[1]); }).what(), HasSubstr(edit[2]));
}

}  // namespace
}  // namespace kjit::test
