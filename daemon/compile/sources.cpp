#include "daemon/compile/sources.hpp"

#include <algorithm>
#include <span>
#include <unordered_map>

#include "base/text.hpp"
#include "cxx/lexer.hpp"

namespace kjit::compile {
namespace {

using cxx::Token;

// The words of each directive that has an operand.
std::vector<std::vector<Token>> directives_in(std::string_view text) {
  std::vector<std::vector<Token>> directives;
  for (const Token& token : cxx::lex(text)) {
    if (token.kind != Token::Kind::directive) continue;
    if (std::vector<Token> words = lex_directive(token); words.size() > 1)
      directives.push_back(std::move(words));
  }
  return directives;
}

}  // namespace

bool may_expand(const Sources& sources, std::string_view macro) {
  const auto mentions = [&](const auto& source) { return contains(source.second, macro); };
  if (std::none_of(sources.begin(), sources.end(), mentions)) return false;
  std::unordered_map<std::string_view, std::vector<Token>> bodies;
  std::vector<Token> pending;
  for (const auto& [name, text] : sources) {
    for (const Token& token : cxx::lex(text)) {
      const std::vector<Token> words =
          token.kind == Token::Kind::directive ? lex_directive(token) : std::vector{token};
      const bool defines = words.size() > 1 && words[0] == "define" && !contains(token.text, "##");
      std::vector<Token>& into = defines ? bodies[words[1].text] : pending;
      into.insert(into.end(), words.begin(), words.end());
    }
  }
  while (!pending.empty() && pending.back() != macro) {
    const auto body = bodies.extract(pending.back().text);
    pending.pop_back();
    if (body) pending.insert(pending.end(), body.mapped().begin(), body.mapped().end());
  }
  return !pending.empty();
}

std::vector<std::string> included_names(std::string_view text) {
  std::vector<std::string> names;
  for (const std::vector<Token>& words : directives_in(text)) {
    const std::string_view operand(words[1].text.begin(), words.back().text.end());
    if (words[0] == "include" && operand.size() > 2)
      names.emplace_back(operand.substr(1, operand.size() - 2));
  }
  return names;
}

std::vector<std::string> defined_macros(std::string_view text) {
  std::vector<std::string> names;
  for (const std::vector<Token>& words : directives_in(text)) {
    if (words[0] == "define") names.emplace_back(words[1].text);
  }
  return names;
}

std::set<std::string> tested_macros(std::string_view text) {
  std::set<std::string> names;
  std::vector<std::vector<std::string_view>> open;  // for each open #if, the names not yet taken
  for (const Token& token : cxx::lex(text)) {
    const std::vector<Token> words =
        token.kind == Token::Kind::directive ? lex_directive(token) : std::vector<Token>{};
    const std::string_view keyword = words.empty() ? "" : words[0].text;
    if (keyword.starts_with("if")) open.emplace_back();
    if (open.empty() || keyword == "else") continue;
    if (keyword == "endif") {
      open.pop_back();
    } else if (keyword.starts_with("if") || keyword.starts_with("elif")) {
      for (const Token& word : std::span(words).subspan(1)) {
        if (word.is_identifier() && word != "defined") open.back().push_back(word.text);
      }
    } else {
      for (std::vector<std::string_view>& tested : open) {
        for (const std::string_view name : tested) names.emplace(name);
        tested.clear();
      }
    }
  }
  return names;
}

}  // namespace kjit::compile
