#include "cxx/outline.hpp"

#include <algorithm>
#include <iterator>

namespace kjit::cxx {
namespace {

constexpr std::size_t max_readings = 8;

// The state of the reading at an #if that is still open.
struct Conditional {
  int depth;  // of brackets
  std::size_t tokens;
  bool is_hidden;
  std::size_t skipped = 0;  // alternatives
};

}  // namespace

Code::Code(std::string_view source, std::size_t alternative) {
  std::vector<Conditional> open;
  int depth = 0;
  bool is_hidden = false;
  for (const Token& token : lex(source)) {
    if (token.kind != Token::Kind::directive) {
      if (is_hidden) continue;
      tokens.push_back(token);
      depth += depth_change(token);
      is_balanced = is_balanced && depth >= 0;
      continue;
    }
    directives.push_back(token);
    const std::vector<Token> words = lex_directive(token);
    if (words.empty()) continue;
    if (is_one_of(words[0], {"if", "ifdef", "ifndef"})) {
      open.push_back({depth, tokens.size(), is_hidden});
      is_hidden = is_hidden || (words.size() == 2 && words[1] == "0");
    } else if (!open.empty() && is_one_of(words[0], {"else", "elif"})) {
      if (depth != open.back().depth && open.back().skipped < alternative) {
        ++open.back().skipped;
        tokens.resize(open.back().tokens);
        depth = open.back().depth;
      }
      has_alternatives = has_alternatives || depth != open.back().depth;
      is_hidden = open.back().is_hidden || depth != open.back().depth;
    } else if (!open.empty() && words[0] == "endif") {
      is_hidden = open.back().is_hidden;
      open.pop_back();
    }
  }
  is_balanced = is_balanced && depth == 0;
}

std::vector<Code> readings_of(std::string_view source) {
  std::vector<Code> readings;
  if (readings.emplace_back(source).has_alternatives) readings.emplace_back(source, SIZE_MAX);
  return readings;
}

Outline::Outline(std::string_view source) {
  if (!readings_.emplace_back(source).is_balanced) return;
  declarations_ = read_declarations(readings_[0].tokens);
  while (readings_.back().has_alternatives && readings_.size() < max_readings) {
    const Code& code = readings_.emplace_back(source, readings_.size());
    if (code.is_balanced) add_alternatives(code);
  }
}

// A declaration that shares text with a known one cannot be removed on its own.
void Outline::add_alternatives(const Code& code) {
  const auto start = [](const Declaration& one) { return one.tokens.front().text.begin(); };
  std::vector<Declaration> added = read_declarations(code.tokens);
  std::erase_if(added, [&](const Declaration& one) {
    const auto after = std::ranges::lower_bound(declarations_, extent_of(one).end(), {}, start);
    return after != declarations_.begin() && extent_of(after[-1]).end() > start(one);
  });
  std::ranges::move(added, std::back_inserter(declarations_));
  std::ranges::sort(declarations_, {}, start);
}

std::string_view Outline::extent_of(const Declaration& declaration) const {
  const char* begin = declaration.tokens.front().text.begin();
  const char* end = declaration.tokens.back().text.end();
  const auto starts_before = [](const Token& token, const char* at) {
    return token.text.begin() < at;
  };
  const Token* after = declaration.tokens.data() + declaration.tokens.size();
  const bool is_last = std::ranges::any_of(readings_, [&](const Code& code) {
    return after == code.tokens.data() + code.tokens.size();
  });
  const char* limit = is_last ? nullptr : after->text.begin();
  int open = 0;
  auto directive = std::lower_bound(directives().begin(), directives().end(), begin, starts_before);
  for (; directive != directives().end() && (directive->text.begin() < end || open > 0);
       ++directive) {
    if (limit != nullptr && directive->text.begin() > limit) break;
    open += conditional_depth_change(*directive);
    end = std::max(end, directive->text.end());
  }
  return {begin, end};
}

}  // namespace kjit::cxx
