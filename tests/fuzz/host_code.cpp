#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cxx/lexer.hpp"
#include "cxx/outline.hpp"
#include "tests/fuzz/harness.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/stripping.hpp"
#include "tools/init/skeleton.hpp"

namespace kjit::fuzz {
namespace {

void require_tokens_in_order(std::string_view source) {
  const char* end = source.data();
  for (const Token& token : lex(source)) {
    require(!token.text.empty() && token.text.begin() >= end && token.text.end() <= source.end(),
            "tokens follow each other within the source");
    end = token.text.end();
  }
}

void require_nested(const std::vector<compile::Declaration>& declarations, const char* begin,
                    const char* end) {
  for (const compile::Declaration& one : declarations) {
    const char* first = one.tokens.front().text.begin();
    const char* last = one.tokens.back().text.end();
    require(first >= begin && last <= end, "declarations follow each other within what holds them");
    require_nested(one.members, first, last);
    begin = last;
  }
}

bool is_kept_or_blanked(char before, char after) {
  return after == before || (after == ' ' && before != '\n' && before != '\r');
}

}  // namespace

void fuzz_host_code(std::string_view input) {
  require_tokens_in_order(input);
  require_nested(compile::Outline(input).declarations(), input.begin(), input.end());

  const compile::Sources sources{{"k.cu", std::string(input)}};
  const std::string stripped =
      without_refusal([&] { return test::without_host_code(sources.at("k.cu"), "k<4>"); });
  require(
      std::equal(input.begin(), input.end(), stripped.begin(), stripped.end(), is_kept_or_blanked),
      "what is not stripped keeps its line and column");
  require(!compile::may_expand(sources, "__FILE__") || contains(input, "__FILE__"),
          "a macro that is never named is not expanded");

  for (const compile::Diagnostic& error : compile::errors_in(input)) {
    error.quoted_names();
    require(contains(input, error.heading), "an error's heading is a line of the log");
  }

  const SourceOutline outline = outline_source(input);
  if (!outline.kernels.empty()) init::write_skeleton(outline, input, "k.cu");
}

Seeds host_code_seeds() {
  Seeds seeds{
      "namespace a { struct X : Y { int f(); } x; } __global__ void k(X x) {}",
      "template <int B> __global__ void k(float* y, int n) {} template <int B> void f(float* y, "
      "int n) { dim3 b(B, 2), g = {(n + b.x - 1) / b.x}; k<B><<<g, b, sizeof(int)>>>(y, n); }"};
  for (const std::string& path : source_files("tests", ".cu")) seeds.push_back(read_file(path));
  return seeds;
}

}  // namespace kjit::fuzz
