#include "cxx/signatures.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "cxx/declarations.hpp"

namespace kjit {
namespace {

// Consumes the tokens from after __global__ to the end of the arguments. The result has an empty
// name if they do not declare a function.
Signature take_function(Tokens& tokens) {
  std::string bound;
  while (tokens.size() > 1 && !is_one_of(tokens[0], "; {")) {
    const Token word = tokens[0];
    tokens = tokens.subspan(1);
    if (tokens[0] != "(") continue;
    if (word == "__launch_bounds__" && tokens.size() > 2 && is_one_of(tokens[2], ", )"))
      bound = tokens[1].text;
    std::vector<Parameter> arguments = take_parameters(tokens);
    if (word.is_identifier() && !tokens.empty() && is_one_of(tokens[0], "{ ; noexcept"))
      return {std::string(word.text), {}, std::move(arguments), bound};
  }
  return {};
}

std::vector<Parameter> find_macros(const std::vector<Token>& tokens) {
  std::vector<Parameter> macros;
  for (std::size_t i = 0; i + 1 < tokens.size(); ++i) {
    if (tokens[i].kind != Token::Kind::directive || tokens[i + 1].kind != Token::Kind::directive)
      continue;
    const std::vector<Token> guard = lex_directive(tokens[i]);
    const std::vector<Token> definition = lex_directive(tokens[i + 1]);
    if (guard.size() == 2 && guard[0] == "ifndef" && definition.size() == 3 &&
        definition[0] == "define" && definition[1] == guard[1].text &&
        definition[2].text.find_first_not_of("0123456789") == std::string_view::npos)
      macros.push_back({"int", std::string(guard[1].text), std::string(definition[2].text)});
  }
  return macros;
}

bool is_standard_macro(const std::string& name) {
  return name == "NULL" || name == "NAN" || name == "INFINITY" ||
         std::ranges::any_of(split("EXIT_ FLT_ DBL_ INT_ UINT_ M_PI M_SQRT CUDART_", ' '),
                             [&](const std::string& prefix) { return name.starts_with(prefix); });
}

// A name counts as defined if it follows `define` or a type, or is assigned to.
std::vector<std::string> find_undefined(std::string_view source) {
  const std::vector<Token> tokens = lex_through_directives(source);
  std::set<std::string> used;
  std::set<std::string> defined;
  for (std::size_t i = 1; i + 1 < tokens.size(); ++i) {
    const std::string name(tokens[i].text);
    const bool is_capitals =
        name.size() > 2 &&
        name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == std::string::npos;
    if (!tokens[i].is_identifier() || name.starts_with('_') || is_standard_macro(name) ||
        tokens[i + 1] == "(" || !(is_capitals || contains(name, "_size_")))
      continue;
    const bool follows_type =
        tokens[i - 1].is_identifier() && !is_one_of(tokens[i - 1], "if elif return unroll case");
    (follows_type || tokens[i + 1] == "=" ? defined : used).insert(name);
  }
  std::vector<std::string> names;
  std::set_difference(used.begin(), used.end(), defined.begin(), defined.end(),
                      std::back_inserter(names));
  return names;
}

}  // namespace

SourceOutline outline_source(std::string_view source) {
  std::vector<Token> all = lex(source);
  SourceOutline outline{{}, find_macros(all), find_undefined(source)};
  std::erase_if(all, [](const Token& token) { return token.kind == Token::Kind::directive; });

  std::vector<std::string> scopes;  // for each open brace, "name::" or nothing
  std::vector<Parameter> templates;
  std::string opening;
  for (Tokens tokens = all; !tokens.empty();) {
    const Token token = tokens[0];
    tokens = tokens.subspan(1);
    if (token == "template" && !tokens.empty() && tokens[0] == "<") {
      templates = take_parameters(tokens);
    } else if (token == "namespace") {
      opening =
          spell({tokens.begin(), std::find_if(tokens.begin(), tokens.end(), [](const Token& next) {
                   return is_one_of(next, "{ ;");
                 })});
    } else if (token == "__global__") {
      Signature kernel = take_function(tokens);
      if (kernel.name.empty() || tokens[0] == ";") continue;  // a declaration, or an instantiation
      outline.kernels.push_back(
          {join(scopes, "") + kernel.name, templates, kernel.arguments, kernel.launch_bound});
    } else if (is_one_of(token, "{ } ;")) {
      if (token == "{") scopes.push_back(opening.empty() ? "" : opening + "::");
      if (token == "}" && !scopes.empty()) scopes.pop_back();
      templates.clear();
      opening.clear();
    }
  }
  return outline;
}

}  // namespace kjit
