#pragma once

#include <span>
#include <string>
#include <vector>

#include "cxx/lexer.hpp"
#include "cxx/signatures.hpp"

// Reads the lists in C++ declarations and calls, from their tokens.
namespace kjit {

using Tokens = std::span<const Token>;

// `words` are separated by spaces.
bool is_one_of(const Token& token, std::string_view words);

// With a space only where two words would otherwise join.
std::string spell(Tokens tokens);

// The comma-separated items within the bracket that `tokens` starts with. It leaves `tokens` after
// the bracket's end.
std::vector<Tokens> take_items(Tokens& tokens);

// The same for the parameters of a function or a template.
std::vector<Parameter> take_parameters(Tokens& tokens);

}  // namespace kjit
