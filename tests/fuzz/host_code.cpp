#include "daemon/compile/host_code.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/lexer.hpp"
#include "base/text.hpp"
#include "client/init/skeleton.hpp"
#include "tests/fuzz/harness.hpp"
#include "tests/fuzz/target.hpp"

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

bool is_kept_or_blanked(char before, char after) {
  return after == before || (after == ' ' && before != '\n' && before != '\r');
}

}  // namespace

void fuzz_host_code(std::string_view input) {
  require_tokens_in_order(input);

  const compile::Sources sources{{"k.cu", std::string(input)}};
  const std::string stripped =
      without_refusal([&] { return compile::without_host_code(sources, {"k<4>"}); }).at("k.cu");
  require(
      std::equal(input.begin(), input.end(), stripped.begin(), stripped.end(), is_kept_or_blanked),
      "what is not stripped keeps its line and column");
  require(!compile::may_expand(sources, "__FILE__") || contains(input, "__FILE__"),
          "a macro that is never named is not expanded");

  const init::SourceOutline outline = init::outline_source(input);
  if (!outline.kernels.empty()) init::write_skeleton(outline, "k.cu");
}

Seeds host_code_seeds() {
  Seeds seeds{seed_file("program.cu")};
  for (const char* folder : {"tests/cases", "kernel_sources/operators"}) {
    for (const std::string& path : source_files(folder, ".cu")) seeds.push_back(read_file(path));
  }
  return seeds;
}

}  // namespace kjit::fuzz
