#include "cxx/lexer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "base/text.hpp"

namespace kjit::cxx {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

class Lexer {
 public:
  Lexer(std::string_view source, bool with_directives)
      : source_(source), with_directives_(with_directives) {}

  std::vector<Token> run() {
    if (source_.starts_with("\xef\xbb\xbf")) at_ = 3;
    std::vector<Token> tokens;
    for (bool line_start = true; at_ < source_.size();) {
      skip_space();
      if (at_ >= source_.size()) break;
      if (peek() == '\n') {
        line_start = true;
        ++at_;
        continue;
      }
      const std::size_t begin = at_;
      const Token::Kind kind =
          with_directives_ && line_start && peek() == '#' ? read_directive() : read_token();
      tokens.push_back({kind, source_.substr(begin, at_ - begin)});
      line_start = false;
    }
    return tokens;
  }

 private:
  char peek(std::size_t ahead = 0) const {
    return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\n';
  }

  bool skip(std::string_view text) {
    if (!source_.substr(at_).starts_with(text)) return false;
    at_ += text.size();
    return true;
  }

  void skip_past(std::string_view text) {
    const std::size_t found = source_.find(text, at_);
    at_ = found == std::string_view::npos ? source_.size() : found + text.size();
  }

  bool skip_splice() { return peek() == '\\' && (skip("\\\n") || skip("\\\r\n")); }

  // Stops at a newline, unless it is spliced or within a block comment.
  void skip_space() {
    while (true) {
      if (const char c = peek(); c == ' ' || c == '\t' || c == '\r' || c == '\f' || c == '\v') {
        ++at_;
      } else if (c == '/' && skip("/*")) {
        skip_past("*/");
      } else if (c == '/' && skip("//")) {
        while (peek() != '\n') {
          if (!skip_splice()) ++at_;
        }
      } else if (!skip_splice()) {
        return;
      }
    }
  }

  Token::Kind read_directive() {
    while (peek() != '\n') {
      read_token();
      skip_space();
    }
    return Token::Kind::directive;
  }

  Token::Kind read_token() {
    const char first = peek();
    if (first == '"' || first == '\'') return read_quoted();
    if (is_digit(first)) {
      while (is_identifier_char(peek()) || peek() == '.' ||
             (peek() == '\'' && is_identifier_char(peek(1)))) {
        ++at_;
      }
      return Token::Kind::literal;
    }
    if (is_identifier_char(first)) return read_word();
    if (!skip("::") && !skip("->") && !skip("<<<")) ++at_;
    return Token::Kind::punctuation;
  }

  Token::Kind read_word() {
    const std::size_t begin = at_;
    while (is_identifier_char(peek())) ++at_;
    const std::string_view word = source_.substr(begin, at_ - begin);
    const bool raw = word == "R" || word == "LR" || word == "uR" || word == "UR" || word == "u8R";
    if (!raw || !skip("\"")) return Token::Kind::identifier;
    const std::size_t open = std::min(source_.find('(', at_), source_.size());
    skip_past(fmt::format(R"(){}")", source_.substr(at_, open - at_)));
    return Token::Kind::literal;
  }

  // An unmatched quote, as in the text of an #error, ends with its line.
  Token::Kind read_quoted() {
    const char quote = source_[at_++];
    while (peek() != quote && peek() != '\n') {
      if (!skip_splice()) at_ = std::min(at_ + (peek() == '\\' ? 2 : 1), source_.size());
    }
    if (peek() == quote) ++at_;
    return Token::Kind::literal;
  }

  std::string_view source_;
  bool with_directives_;
  std::size_t at_ = 0;
};

}  // namespace

std::vector<Token> lex(std::string_view source) { return Lexer(source, true).run(); }

std::vector<Token> lex_directive(const Token& directive) {
  return lex_through_directives(directive.text.substr(1));
}

int conditional_depth_change(const Token& directive) {
  const std::vector<Token> words = lex_directive(directive);
  if (words.empty()) return 0;
  if (words[0] == "endif") return -1;
  return words[0].text.starts_with("if") ? 1 : 0;
}

std::vector<Token> lex_through_directives(std::string_view source) {
  return Lexer(source, false).run();
}

}  // namespace kjit::cxx
