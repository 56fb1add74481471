#include "tools/init/source_outline.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace kjit::init {
namespace {

using cxx::Token;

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

struct MacroNames {
  std::set<std::string> used;
  std::set<std::string> defined;
};

// A name counts as defined if it follows `define` or a type, or is assigned to.
MacroNames find_macro_names(std::string_view source) {
  const std::vector<Token> tokens = cxx::lex_through_directives(source);
  MacroNames names;
  for (std::size_t i = 1; i + 1 < tokens.size(); ++i) {
    const std::string name(tokens[i].text);
    const bool is_capitals =
        name.size() > 2 &&
        name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == std::string::npos;
    if (!tokens[i].is_identifier() || name.starts_with('_') || is_standard_macro(name) ||
        (tokens[i + 1] == "(" && tokens[i - 1] != "define") ||
        !(is_capitals || contains(name, "_size_")))
      continue;
    const bool follows_type = tokens[i - 1].is_identifier() &&
                              !is_one_of(tokens[i - 1], {"if", "elif", "return", "unroll", "case"});
    (follows_type || tokens[i + 1] == "=" ? names.defined : names.used).insert(name);
  }
  return names;
}

}  // namespace

SourceOutline outline_source(std::string_view source, std::string_view preamble) {
  SourceOutline outline{cxx::find_kernels(source), find_macros(cxx::lex(source)), {}};
  const std::set<std::string> given = find_macro_names(preamble).defined;
  std::erase_if(outline.macros, [&](const Parameter& macro) {
    return contains(preamble, "#define " + macro.name + " ");
  });
  const auto [used, defined] = find_macro_names(source);
  for (const std::string& name : used) {
    if (!defined.contains(name) && !given.contains(name)) outline.undefined.push_back(name);
  }
  return outline;
}

}  // namespace kjit::init
