#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace kjit::cxx {

struct Token {
  enum class Kind : std::uint8_t { identifier, literal, punctuation, directive };

  Kind kind;
  std::string_view text;  // for a directive, from the '#' to the end of its last line

  bool is_identifier() const { return kind == Kind::identifier; }
  bool operator==(std::string_view spelling) const { return text == spelling; }
};

// Splits C++ into tokens without preprocessing it, and drops the comments. Any input is accepted.
// Punctuation comes a character at a time, except for "::", "->" and "<<<".
std::vector<Token> lex(std::string_view source);

// The tokens after a directive's '#'.
std::vector<Token> lex_directive(const Token& directive);

// 1 for a directive that opens a conditional, -1 for #endif, and otherwise 0.
int conditional_depth_change(const Token& directive);

// As `lex`, with each directive's tokens in place of the directive.
std::vector<Token> lex_through_directives(std::string_view source);

}  // namespace kjit::cxx
