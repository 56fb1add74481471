#include "daemon/backends/cuda/ptx.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "base/text.hpp"
#include "cxx/lexer.hpp"

namespace kjit::backends::cuda {
namespace {

std::vector<std::string_view> words_of(std::string_view line) {
  std::vector<std::string_view> words;
  const auto is_word = [](char c) { return is_identifier_char(c) || c == '$' || c == '.'; };
  for (const auto* at = line.begin(); (at = std::find_if(at, line.end(), is_word)) != line.end();) {
    const auto* end = std::find_if_not(at, line.end(), is_word);
    words.emplace_back(std::exchange(at, end), end);
  }
  return words;
}

}  // namespace

bool is_ptx(const protocol::Program& program) {
  const std::vector<cxx::Token> tokens = cxx::lex(std::string_view(program.text).substr(0, 4096));
  return program.path.ends_with(".ptx") ||
         (tokens.size() > 1 && tokens[0] == "." && tokens[1] == "version");
}

bool are_self_contained(std::string_view ptx, std::span<const std::string> lowered_names) {
  // NVVM starts module-level declarations in the first column, and indents function bodies.
  std::unordered_set<std::string_view> outside;
  bool in_kernel = false;
  while (!ptx.empty()) {
    const std::string_view line = ptx.substr(0, ptx.find('\n'));
    ptx.remove_prefix(std::min(line.size() + 1, ptx.size()));
    const std::vector<std::string_view> words = words_of(line.substr(0, line.find_first_of("=[")));
    const auto has = [&](std::string_view word) {
      return std::find(words.begin(), words.end(), word) != words.end();
    };
    if (line.starts_with('.') && (has(".entry") || has(".func"))) {
      in_kernel = std::any_of(lowered_names.begin(), lowered_names.end(), has);
    } else if (line.starts_with('.')) {
      const bool dynamic_shared = has(".extern") && has(".shared");
      if ((has(".global") || has(".const") || has(".shared")) && !dynamic_shared) {
        outside.insert(words.back());
      }
    } else if (line == ";") {  // the end of a declaration that has no body
      in_kernel = false;
    } else if (in_kernel) {
      for (const std::string_view word : words_of(line)) {
        if (word == "call" || word.starts_with("call.") || outside.contains(word)) return false;
      }
    }
  }
  return true;
}

// The line is ".global .align 8 .u64 VARIABLE = KERNEL;".
std::string take_kernel_pointer(std::string& ptx, std::string_view variable) {
  const std::string declared = fmt::format(" {} = ", variable);
  const std::size_t at = ptx.find(declared);
  if (at == std::string::npos) return "";
  const std::size_t end = ptx.find(';', at);
  std::string name = ptx.substr(at + declared.size(), end - at - declared.size());
  const std::size_t line = ptx.rfind('\n', at) + 1;
  ptx.erase(line, end + 1 - line);
  return contains(ptx, fmt::format(".entry {}(", name)) ? name : "";
}

}  // namespace kjit::backends::cuda
