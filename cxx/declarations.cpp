#include "cxx/declarations.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace kjit {
namespace {

Parameter read_parameter(Tokens tokens) {
  Parameter parameter;
  std::vector<Token> words;
  const auto equals = std::find(tokens.begin(), tokens.end(), "=");
  if (equals != tokens.end()) parameter.fallback = spell({equals + 1, tokens.end()});
  for (auto at = tokens.begin(); equals - at > 2; ++at) {
    if (at[0] == "(" && at[1] == "*")
      return {"function", at[2].is_identifier() ? std::string(at[2].text) : "", parameter.fallback,
              1};
  }
  const auto bracket = std::find(tokens.begin(), equals, "[");
  for (const Token& token : Tokens(tokens.begin(), bracket)) {
    parameter.is_const |= token == "const" && parameter.pointers == 0;
    parameter.pointers += static_cast<int>(token == "*");
    if (!is_one_of(token,
                   "* const volatile struct restrict __restrict __restrict__ __grid_constant__"))
      words.push_back(token);
  }
  parameter.pointers += static_cast<int>(bracket != equals);
  if (words.size() > 1 && words.back().is_identifier() && words.end()[-2] != "::" &&
      !is_one_of(words.back(), "int long short char")) {
    parameter.name = words.back().text;
    words.pop_back();
  }
  parameter.type = spell(words) == "class" ? "typename" : spell(words);
  return parameter;
}

}  // namespace

bool is_one_of(const Token& token, std::string_view words) {
  return contains(fmt::format(" {} ", words), fmt::format(" {} ", token.text));
}

std::string spell(Tokens tokens) {
  std::string text;
  for (const Token& token : tokens)
    text += fmt::format(
        "{}{}",
        !text.empty() && is_identifier_char(text.back()) && is_identifier_char(token.text[0]) ? " "
                                                                                              : "",
        token.text);
  return text;
}

std::vector<Tokens> take_items(Tokens& tokens) {
  std::vector<Tokens> items;
  std::string open;
  std::size_t start = 1;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const bool compares = open.size() > 1 && open.back() == '(';
    if (is_one_of(tokens[i], compares ? "( [ {" : "( [ { <")) open += tokens[i].text;
    if (is_one_of(tokens[i], ") ] }"))
      open.erase(std::min(open.find_last_not_of('<'), open.size()));
    if (tokens[i] == ">" && !open.empty() && open.back() == '<') open.pop_back();
    if (!open.empty() && !(open.size() == 1 && tokens[i] == ",")) continue;
    if (i > start) items.push_back(tokens.subspan(start, i - start));
    start = i + 1;
    if (open.empty()) break;
  }
  tokens = tokens.subspan(std::min(start, tokens.size()));
  return items;
}

std::vector<Parameter> take_parameters(Tokens& tokens) {
  std::vector<Parameter> parameters;
  for (const Tokens item : take_items(tokens)) {
    if (spell(item) != "void") parameters.push_back(read_parameter(item));
  }
  return parameters;
}

}  // namespace kjit
