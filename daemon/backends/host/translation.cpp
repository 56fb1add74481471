#include "daemon/backends/host/translation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/text.hpp"
#include "cxx/launches.hpp"

namespace kjit::backends::host {
namespace {

using cxx::Token;

// Without comments or line breaks between the tokens.
std::string on_one_line(cxx::Tokens tokens) {
  std::string text;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (i > 0 && tokens[i - 1].text.end() != tokens[i].text.begin()) text += ' ';
    text += tokens[i].text;
  }
  return text;
}

}  // namespace

std::string rewrite_launches(std::string text) {
  if (!contains(text, "<<<")) return text;
  const std::vector<Token> tokens = cxx::lex_through_directives(text);
  std::string translated;
  const char* copied = text.data();
  for (const cxx::Launch& launch : cxx::find_launches(tokens)) {
    const char* callee = launch.kernel[0].text.begin();
    const std::string_view open = launch.geometry.data()[-1].text;
    const Token* close = launch.rest.data() - 3;
    translated.append(copied, callee)
        .append("kjit_host::launch([=](const auto&... kjit_arguments) { ");
    translated.append(callee, open.begin()).append("(kjit_arguments...); }, ");
    translated.append(open.end(), close->text.begin()).append(")");
    copied = close[2].text.end();
  }
  return translated.append(text, copied - text.data());
}

std::string rewrite_dynamic_shared(std::string text) {
  if (!contains(text, "__shared__")) return text;
  const std::vector<Token> tokens = cxx::lex_through_directives(text);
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
  const std::vector<Token> tokens = cxx::lex(text);
  std::string translated;
  const char* copied = text.data();
  for (std::size_t at = 0; at < tokens.size();) {
    if (tokens[at++] != "__launch_bounds__") continue;
    const std::string bounds =
        on_one_line(cxx::Tokens(tokens).subspan(at, cxx::past_group(tokens, at) - at));
    while (at < tokens.size() && !is_one_of(tokens[at], {"{", ";"}) &&
           tokens[at].kind != Token::Kind::directive)
      at = cxx::past_group(tokens, at);
    if (at == tokens.size() || tokens[at] != "{" || contains(bounds, "\n")) continue;
    translated.append(copied, tokens[at].text.end());
    translated += fmt::format("if (!kjit_host::is_within_launch_bounds{}) return;", bounds);
    copied = tokens[at].text.end();
  }
  return translated.append(text, copied - text.data());
}

}  // namespace kjit::backends::host
