#include "daemon/backends/host/translation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "cxx/lexer.hpp"

namespace kjit::backends::host {
namespace {

using TokenIterator = std::vector<Token>::const_iterator;

// The tokens from the parenthesis at `open` to its match, on one line and without comments. It
// leaves `open` after them.
std::string take_parenthesized(TokenIterator& open, TokenIterator end) {
  std::string text;
  for (int depth = 0; open != end && (text.empty() || depth > 0); ++open) {
    depth += static_cast<int>(*open == "(") - static_cast<int>(*open == ")");
    text += fmt::format("{}{}", open[-1].text.end() == open->text.begin() ? "" : " ", open->text);
  }
  return text;
}

// The first token of the kernel's name, which ends before `end`: `a::b<c>`, `name##suffix` or
// `(*f)`.
TokenIterator start_of_callee(TokenIterator begin, TokenIterator end) {
  const auto skip_group = [&](std::string_view open, std::string_view close) {
    for (int depth = 0; end != begin && (depth > 0 || end[-1] == close);) {
      --end;
      depth += static_cast<int>(*end == close) - static_cast<int>(*end == open);
      if (depth == 0) return true;
    }
    return false;
  };
  if (skip_group("(", ")")) return end;
  while (true) {
    skip_group("<", ">");
    if (end != begin && end[-1].is_identifier()) --end;
    if (end != begin && end[-1] == "template") --end;
    const int joiners = end != begin && end[-1] == "::"     ? 1
                        : end - begin > 2 && end[-1] == "#" ? 2
                                                            : 0;
    if (joiners == 0) return end;
    end -= joiners;
  }
}

}  // namespace

std::string rewrite_launches(std::string text) {
  if (!contains(text, "<<<")) return text;
  const std::vector<Token> tokens = lex_through_directives(text);
  std::string translated;
  const char* copied = text.data();
  for (auto open = tokens.begin(); (open = std::find(open, tokens.end(), "<<<")) != tokens.end();
       ++open) {
    const std::array<std::string_view, 4> ending{">", ">", ">", "("};
    const auto close = std::search(open, tokens.end(), ending.begin(), ending.end());
    const char* callee = start_of_callee(tokens.begin(), open)->text.begin();
    if (close == tokens.end() || callee < copied) continue;
    translated.append(copied, callee)
        .append("kjit_host::launch([=](const auto&... kjit_arguments) { ");
    translated.append(callee, open->text.begin()).append("(kjit_arguments...); }, ");
    translated.append(open->text.end(), close->text.begin()).append(")");
    copied = close[2].text.end();
  }
  return translated.append(text, copied - text.data());
}

std::string rewrite_dynamic_shared(std::string text) {
  if (!contains(text, "__shared__")) return text;
  const std::vector<Token> tokens = lex_through_directives(text);
  std::string translated;
  const char* copied = text.data();
  const auto replace = [&](const Token& token, std::string_view with) {
    translated.append(copied, token.text.data()).append(with);
    copied = token.text.data() + token.text.size();
  };
  for (auto token = tokens.begin(); token != tokens.end(); ++token) {
    if (*token != "__shared__" && *token != "extern") continue;
    const auto end = std::find(token, tokens.end(), ";");
    const auto bracket = std::find(token, end, "[");
    const auto has = [&](std::string_view word) {
      return std::find(token, bracket, word) != bracket;
    };
    const bool is_dynamic = end - bracket > 1 && bracket[1] == "]" && has("extern") &&
                            has("__shared__") && !has("{") &&
                            (*token != "extern" || token[1].is_identifier());
    if (!is_dynamic && *token == "extern") continue;
    for (; token < bracket; ++token) {
      if (*token == "alignas") replace(*token, "__align__");  // alignas may not follow thread_local
      if (!is_dynamic) continue;
      if (*token == "extern") replace(*token, "static");
      if (token + 1 == bracket) replace(*token, fmt::format("(&{})", token->text));
    }
    if (is_dynamic) replace(end[-1], fmt::format("{} = kjit_host::DynamicShared()", end[-1].text));
    token = end - 1;
  }
  return translated.append(text, copied - text.data());
}

std::string add_launch_bound_checks(std::string text) {
  if (!contains(text, "__launch_bounds__")) return text;
  const std::vector<Token> tokens = lex(text);
  std::string translated;
  const char* copied = text.data();
  for (auto token = tokens.begin(); token != tokens.end();) {
    if (*token++ != "__launch_bounds__") continue;
    const std::string bounds = take_parenthesized(token, tokens.end());
    while (token != tokens.end() && *token != "{" && *token != ";" &&
           token->kind != Token::Kind::directive) {
      if (*token == "(") {
        take_parenthesized(token, tokens.end());
      } else {
        ++token;
      }
    }
    if (token == tokens.end() || *token != "{" || contains(bounds, "\n")) continue;
    translated.append(copied, token->text.end());
    translated += fmt::format("if (!kjit_host::is_within_launch_bounds{}) return;", bounds);
    copied = token->text.end();
  }
  return translated.append(text, copied - text.data());
}

}  // namespace kjit::backends::host
