#include "daemon/host_code/adapter.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <functional>
#include <utility>

#include "base/text.hpp"

namespace kjit::test {
namespace {

// Rejects a text for as long as `errors_for` has any.
struct ScriptedCompiler : compile::Compiler {
  protocol::Toolchain describe() const override { return {.library_dirs = {"/no/torch"}}; }
  std::vector<std::string> header_folders() const override { return {}; }

  compile::CompileResult compile(const compile::Job& job) override {
    texts.push_back(job.program.text);
    std::string log = errors_for(job);
    const bool is_accepted = log.empty();
    return {.log = std::move(log), .binary = is_accepted ? "binary" : ""};
  }

  compile::CompileResult adapt(const std::string& source) {
    protocol::Build request;
    request.program.path = "/k.cu";
    request.program.text = source;
    request.program.target.backend = Backend::cuda;
    request.entries = {"k"};
    const protocol::Toolchain toolchain = describe();
    compile::FileTracker files("/k.cu", "/scratch/");
    host_code::AdaptedProgram program(*this, toolchain, "include", request, files);
    return host_code::compile_in_passes(program);
  }

  std::function<std::string(const compile::Job&)> errors_for;
  std::vector<std::string> texts;  // one for each pass
};

TEST(Passes, ASourceThatCompilesIsNotAltered) {
  ScriptedCompiler compiler;
  compiler.errors_for = [](const compile::Job&) { return ""; };
  const std::string source = "int main() {}\n__global__ void k() {}";
  EXPECT_EQ(compiler.adapt(source).binary, "binary");
  EXPECT_THAT(compiler.texts, testing::ElementsAre(source));
}

TEST(Passes, AHeaderComesInOnlyOnceAnErrorAsksForIt) {
  ScriptedCompiler compiler;
  std::vector<std::string> headers;
  compiler.errors_for = [&](const compile::Job& job) {
    headers.push_back(join(job.extra_headers, " "));
    return contains(headers.back(), "std")
               ? ""
               : R"(/k.cu(1): error: namespace "std" has no member "a")";
  };
  EXPECT_EQ(compiler.adapt("__global__ void k() { std::a(); }").binary, "binary");
  EXPECT_THAT(headers,
              testing::ElementsAre("", "kjit/implicit.h", "kjit/cuda_std.h kjit/implicit.h"));
}

TEST(Passes, StopWhenNoRemedyIsLeft) {
  ScriptedCompiler compiler;
  const std::string error = R"(/k.cu(1): error: identifier "typo" is undefined)";
  compiler.errors_for = [&](const compile::Job&) { return std::string(error); };
  EXPECT_EQ(compiler.adapt("__global__ void k() { typo; }").log, error);
  EXPECT_EQ(compiler.texts.size(), 2U);
}

TEST(Passes, AreLimitedAndTheLogSaysSo) {
  std::string source;
  for (int i = 0; i < 30; ++i) source += fmt::format("__device__ void f{}() {{}}\n", i);
  ScriptedCompiler compiler;
  compiler.errors_for = [&](const compile::Job&) {
    return fmt::format("/k.cu({}): error: expected a type", compiler.texts.size());
  };
  EXPECT_THAT(compiler.adapt(source + "int main() {}\n__global__ void k() {}").log,
              testing::HasSubstr("after 16 passes"));
  EXPECT_EQ(compiler.texts.size(), 16U);
}

}  // namespace
}  // namespace kjit::test
