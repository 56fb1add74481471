#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cxx/launches.hpp"
#include "cxx/lexer.hpp"
#include "cxx/outline.hpp"
#include "cxx/struct_layout.hpp"
#include "tests/fuzz/harness.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/stripping.hpp"
#include "tools/init/skeleton.hpp"

namespace kjit::fuzz {
namespace {

void require_tokens_in_order(std::string_view source) {
  const char* end = source.data();
  for (const cxx::Token& token : cxx::lex(source)) {
    require(!token.text.empty() && token.text.begin() >= end && token.text.end() <= source.end(),
            "tokens follow each other within the source");
    end = token.text.end();
  }
}

void require_nested(const std::vector<cxx::Declaration>& declarations, const char* begin,
                    const char* end) {
  for (const cxx::Declaration& one : declarations) {
    const char* first = one.tokens.front().text.begin();
    const char* last = one.tokens.back().text.end();
    require(first >= begin && last <= end, "declarations follow each other within what holds them");
    require_nested(one.members, first, last);
    begin = last;
  }
}

void require_fields_in_order(const std::vector<cxx::Declaration>& declarations) {
  const auto bytes_of_number = [](const std::string& type) { return type == "int" ? 4U : 0U; };
  const cxx::Layout layout =
      cxx::layout_of({"X"}, declarations, {bytes_of_number}).value_or(cxx::Layout());
  std::size_t end = 0;
  for (const cxx::Layout::Field& field : layout.fields) {
    require(field.position >= end && field.position < layout.bytes,
            "fields follow each other within their struct");
    end = field.position + 4;
  }
}

bool is_kept_or_blanked(char before, char after) {
  return after == before || (after == ' ' && before != '\n' && before != '\r');
}

}  // namespace

void fuzz_host_code(std::string_view input) {
  require_tokens_in_order(input);
  const cxx::Code code(input);
  const std::vector<cxx::Declaration> declarations = cxx::read_declarations(code.tokens);
  require_nested(declarations, input.begin(), input.end());
  require_fields_in_order(declarations);
  for (const cxx::Launch& launch : cxx::find_launches(code.tokens))
    require(launch.geometry.data()[-1] == "<<<" && launch.rest[0] == "(", "a launch has its parts");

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

  const init::SourceOutline outline = init::outline_source(input);
  if (!outline.kernels.empty()) init::write_skeleton(outline, input, "k.cu");
}

Seeds host_code_seeds() {
  Seeds seeds{
      "struct Y { int2 a[2], *b; }; struct X : Y { using T = int; T c = 1; Y d; };",
      "namespace a { struct X : Y { int f(); } x; } __global__ void k(X x) {}",
      "template <int B> __global__ void k(float* y, int n) {} template <int B> void f(float* y, "
      "int n) { dim3 b(B, 2), g = {(n + b.x - 1) / b.x}; k<B><<<g, b, sizeof(int)>>>(y, n); }"};
  for (const std::string& path : source_files("tests", ".cu")) seeds.push_back(read_file(path));
  return seeds;
}

}  // namespace kjit::fuzz
