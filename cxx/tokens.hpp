#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cxx/lexer.hpp"

// Brackets and lists in a run of tokens. A bracket that is never closed runs to the end.
namespace kjit::cxx {

using Tokens = std::span<const Token>;

bool is_one_of(const Token& token, std::initializer_list<std::string_view> spellings);
bool has(Tokens tokens, std::string_view spelling);

// The tokens before the first of `spellings`.
Tokens before(Tokens tokens, std::initializer_list<std::string_view> spellings);

// With a space only where two words would otherwise join.
std::string spell(Tokens tokens);

// The source from the first token to the last.
std::string_view text_of(Tokens tokens);

// 1 for "(", "[" and "{", -1 for what closes those, and 0 for any other token.
int depth_change(const Token& token);

// The index after the token at `i`. If that opens a bracket, the index after the whole bracket.
std::size_t past_group(Tokens tokens, std::size_t i);

// The index after the template arguments that open at `i`. If they never close, the index of the
// token that ends the statement or the enclosing bracket.
std::size_t past_angles(Tokens tokens, std::size_t i);

// The index of the "(" or "<" that the last token closes, or 0 if there is none.
std::size_t start_of_last_group(Tokens tokens);

// Splits at the commas that are outside brackets and template arguments.
std::vector<Tokens> split_items(Tokens tokens);

// The items within the bracket that `tokens` starts with. It leaves `tokens` after the bracket.
std::vector<Tokens> take_items(Tokens& tokens);

// Whether the name has at least three characters, and no lower-case letter.
bool looks_like_macro(std::string_view name);

// "c", for "a::c<b::d>".
std::string unqualified(std::string_view name);

}  // namespace kjit::cxx
