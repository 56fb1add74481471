#include "tools/init/launch_sites.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/scope_exit.hpp"
#include "base/text.hpp"
#include "cxx/launches.hpp"
#include "cxx/outline.hpp"
#include "spec/expr/elements.hpp"
#include "spec/expr/expression.hpp"

namespace kjit::init {
namespace {

using cxx::Token;
using cxx::Tokens;

constexpr int max_nesting = 8;  // of names that are defined by others
constexpr int max_steps = 1000;

struct Untranslatable {};

// Up to the comma, the semicolon or the bracket that ends the expression.
Tokens first_expression(Tokens tokens) {
  std::size_t end = 0;
  while (end < tokens.size() && !is_one_of(tokens[end], {",", ";", ")", "]", "}"}))
    end = past_group(tokens, end);
  return tokens.first(end);
}

bool has_name(const std::vector<Parameter>& all, std::string_view name) {
  return std::ranges::count(all, name, &Parameter::name) > 0;
}

// Turns the integer arithmetic of one host function into a sweep file's expressions.
class Translator {
 public:
  // `before` ends at the launch, and the host function's body starts at `body` in it.
  Translator(Tokens directives, Tokens before, std::size_t body,
             const std::vector<Parameter>& macros, LaunchSite& site)
      : before_(before),
        visible_(before.size() - std::min<std::size_t>(before.size(), 2)),
        body_(body),
        macros_(macros),
        site_(site) {
    for (const Token& token : directives) {
      const std::vector<Token> words = lex_directive(token);
      if (words.size() > 2 && words[0] == "define")
        defines_.try_emplace(words[1].text, words.begin() + 2, words.end());
    }
  }

  std::string number(Tokens tokens) {
    return attempt([&] { return translate(tokens, 0); });
  }

  std::vector<std::string> sizes(Tokens tokens) {
    return attempt([&] { return translate_sizes(tokens, 0); });
  }

 private:
  // A failure leaves no names behind.
  template <class Work>
  auto attempt(const Work& work) -> decltype(work()) {
    const LaunchSite unchanged = site_;
    try {
      return work();
    } catch (const Untranslatable&) {
      site_ = unchanged;
      return {};
    }
  }

  // While the result lives, a definition sees only those before it, as in `n = 2 * n`.
  auto look_before(std::size_t definition) {
    return ScopeExit([this, outer = std::exchange(visible_, definition)] { visible_ = outer; });
  }

  // The index of the name in its last `name = ...` or `dim3 name(...)`.
  std::optional<std::size_t> find_definition(std::string_view name) const {
    for (std::size_t at = visible_; at-- > 1;) {
      if (before_[at] != name || is_one_of(before_[at - 1], {".", "->", "::"})) continue;
      const bool is_assigned = before_[at + 1] == "=" && before_[at + 2] != "=";
      const bool is_constructed =
          is_one_of(before_[at + 1], {"(", "{"}) && is_one_of(before_[at - 1], {"dim3", ","});
      const bool is_constant = at > 1 && is_one_of(before_[at - 2], {"const", "constexpr"});
      if ((is_assigned || is_constructed) && (at > body_ || is_constant)) return at;
    }
    return std::nullopt;
  }

  // The index of the name in its last `name.x = ...`, if that comes after its definition.
  std::optional<std::size_t> find_assigned_axis(std::string_view name) const {
    const std::size_t start = std::max(body_, find_definition(name).value_or(0));
    for (std::size_t at = visible_; at-- > start + 1;) {
      if (at + 4 < before_.size() && before_[at] == name && before_[at + 1] == "." &&
          is_one_of(before_[at + 2], {"x", "y", "z"}) && before_[at + 3] == "=" &&
          before_[at + 4] != "=")
        return at;
    }
    return std::nullopt;
  }

  std::vector<std::string> translate_assigned_axes(Tokens name, std::size_t at, int nesting) {
    const auto scope = look_before(at);
    const bool is_first = !find_definition(name[0].text) && !find_assigned_axis(name[0].text);
    std::vector<std::string> sizes =
        is_first ? std::vector<std::string>() : translate_sizes(name, nesting + 1);
    const std::size_t axis = before_[at + 2].text[0] - 'x';
    sizes.resize(std::max(sizes.size(), axis + 1), "1");
    sizes[axis] = translate(first_expression(before_.subspan(at + 4)), nesting + 1);
    return sizes;
  }

  std::vector<std::string> translate_sizes(Tokens tokens, int nesting) {
    if (tokens.empty() || nesting > max_nesting) throw Untranslatable();
    if (tokens[0] == "dim3") tokens = tokens.subspan(1);
    if (const auto at = tokens.size() == 1 ? find_assigned_axis(tokens[0].text) : std::nullopt)
      return translate_assigned_axes(tokens, *at, nesting);
    if (const auto at = tokens.size() == 1 ? find_definition(tokens[0].text) : std::nullopt) {
      const auto scope = look_before(*at);
      if (before_[*at + 1] != "=") return translate_list(before_.subspan(*at + 1), nesting);
      const Tokens value = first_expression(before_.subspan(*at + 2));
      if (!value.empty() && is_one_of(value[0], {"dim3", "{"}))
        return translate_sizes(value, nesting + 1);
    }
    Tokens rest = tokens;
    const bool is_list = !tokens.empty() && is_one_of(tokens[0], {"(", "{"}) &&
                         !take_items(rest).empty() && rest.empty();
    return is_list ? translate_list(tokens, nesting) : std::vector{translate(tokens, nesting)};
  }

  std::vector<std::string> translate_list(Tokens bracket, int nesting) {
    std::vector<std::string> items;
    for (const Tokens item : take_items(bracket)) items.push_back(translate(item, nesting + 1));
    if (items.empty()) throw Untranslatable();
    return items;
  }

  static std::string bracketed(const std::string& text) {
    return contains(text, " ") ? fmt::format("({})", text) : text;
  }

  std::string add_parameter(const Parameter& parameter) {
    if (!has_name(site_.parameters, parameter.name)) site_.parameters.push_back(parameter);
    return parameter.name;
  }

  // A value that comes from elsewhere, such as from a tensor, is a dimension.
  std::string resolve(const std::string& name, int nesting) {
    if (has_name(macros_, name)) return name;
    if (has_name(site_.host.templates, name))
      return add_parameter(*std::ranges::find(site_.host.templates, name, &Parameter::name));
    std::optional<std::size_t> at = find_definition(name);
    if (at && *at < body_ && has_name(site_.host.arguments, name)) at.reset();
    const auto scope = look_before(at.value_or(visible_));
    const Tokens value = at                        ? first_expression(before_.subspan(*at + 2))
                         : defines_.contains(name) ? Tokens(defines_.at(name))
                                                   : Tokens();
    if (const std::string text = attempt([&] { return translate(value, nesting + 1); });
        !text.empty()) {
      const bool is_own_constant =
          at && *at > body_ && text.find_first_not_of("0123456789") == std::string::npos;
      return is_own_constant ? add_parameter({"int", name, text}) : bracketed(text);
    }
    if (std::ranges::count(site_.dimensions, name) == 0) site_.dimensions.push_back(name);
    return name;
  }

  // A call, a cast, `sizeof` or a member of a dim3. It consumes what follows the name.
  std::string translate_use(const std::string& name, Tokens& rest, int nesting) {
    if (rest.size() > 1 && rest[0] == "." && is_one_of(rest[1], {"x", "y", "z"})) {
      const Token whole{Token::Kind::identifier, name};
      std::vector<std::string> sizes = translate_sizes({&whole, 1}, nesting + 1);
      sizes.resize(3, "1");
      const std::size_t axis = rest[1].text[0] - 'x';
      rest = rest.subspan(2);
      return bracketed(sizes[axis]);
    }
    if (!rest.empty() && rest[0] == "<" &&
        (name == "static_cast" || name == "min" || name == "max"))
      take_items(rest);
    if (rest.empty() || rest[0] != "(") return resolve(name, nesting);
    const Tokens call = rest;
    const std::vector<Tokens> items = take_items(rest);
    if (name == "sizeof") {
      const std::optional<ElementType> type =
          items.size() == 1 ? spec::parse_cxx_type(spell(items[0])) : std::nullopt;
      return type ? std::to_string(size_of(*type)) : throw Untranslatable();
    }
    const std::string arguments = join(translate_list(call, nesting), ", ");
    if (name == "static_cast" || spec::parse_cxx_type(name)) return bracketed(arguments);
    if (name == "min" || name == "max") return fmt::format("{}({})", name, arguments);
    const std::string lower = lowercase(name);
    const bool rounds_up = contains(lower, "div") &&
                           (contains(lower, "ceil") || contains(lower, "up") || lower == "cdiv");
    return rounds_up && items.size() == 2 ? fmt::format("ceil_div({})", arguments)
                                          : throw Untranslatable();
  }

  std::string translate(Tokens tokens, int nesting) {
    if (tokens.empty() || nesting > max_nesting || ++steps_ > max_steps) throw Untranslatable();
    std::string text;
    while (!tokens.empty()) {
      const Token token = tokens[0];
      if (Tokens rest = tokens; token == "(") {
        const std::vector<Tokens> items = take_items(rest);
        if (items.size() != 1) throw Untranslatable();
        if (!spec::parse_cxx_type(spell(items[0]))) text += bracketed(translate(items[0], nesting));
        tokens = rest;
        continue;
      }
      tokens = tokens.subspan(1);
      if (token.is_identifier() && !tokens.empty() && tokens[0] == "::") {
        tokens = tokens.subspan(1);
      } else if (token.is_identifier()) {
        text += translate_use(std::string(token.text), tokens, nesting);
      } else if (token.kind == Token::Kind::literal && !contains(token.text, ".")) {
        text += token.text.substr(0, token.text.find_last_not_of("uUlL") + 1);
      } else if (is_one_of(token, {"<", ">"}) && !tokens.empty() && tokens[0] == token.text) {
        text += fmt::format(" {}{} ", token.text, token.text);
        tokens = tokens.subspan(1);
      } else if (is_one_of(token, {"+", "-", "*", "/", "%"})) {
        text += fmt::format(" {} ", token == "/" ? "//" : token.text);
      } else {
        throw Untranslatable();
      }
    }
    try {
      return spec::Expression::parse(std::string(trim(text)), {}).source();
    } catch (const Error&) {
      throw Untranslatable();
    }
  }

  Tokens before_;
  std::size_t visible_;  // definitions from here on do not count
  int steps_ = 0;
  std::size_t body_;
  const std::vector<Parameter>& macros_;
  LaunchSite& site_;
  std::map<std::string_view, std::vector<Token>> defines_;
};

// The innermost declaration around the launch.
const cxx::Declaration* holder_of(const cxx::Launch& launch,
                                  const std::vector<cxx::Declaration>& declarations) {
  const cxx::Declaration* holder = nullptr;
  descend(declarations, [&](const cxx::Declaration& one) {
    const bool holds =
        one.tokens.begin() <= launch.kernel.begin() && launch.kernel.begin() < one.tokens.end();
    if (holds) holder = &one;
    return holds;
  });
  return holder;
}

// A "<" there is more often a comparison than a template's.
std::vector<Tokens> split_geometry(Tokens geometry) {
  std::vector<Tokens> items;
  while (!geometry.empty()) {
    items.push_back(first_expression(geometry));
    geometry = geometry.subspan(std::min(items.back().size() + 1, geometry.size()));
  }
  return items;
}

std::vector<LaunchSite::Argument> translate_all(Translator& translator,
                                                const std::vector<Tokens>& given,
                                                const std::vector<Parameter>& parameters) {
  std::vector<LaunchSite::Argument> arguments;
  for (const Tokens item : given) {
    const bool is_wanted =
        arguments.size() < parameters.size() && is_integer(parameters[arguments.size()]);
    arguments.push_back({spell(item), is_wanted ? translator.number(item) : ""});
  }
  return arguments;
}

std::optional<LaunchSite> find_launch_in(const cxx::Code& code, const Signature& kernel,
                                         const std::vector<Parameter>& macros) {
  LaunchSite site{cxx::unqualified(kernel.name)};
  for (cxx::Launch launch : cxx::find_launches(code.tokens)) {
    const Tokens name = launch.kernel.back() == ">"
                            ? launch.kernel.first(start_of_last_group(launch.kernel))
                            : launch.kernel;
    if (name.empty() || name.back() != site.kernel) continue;
    Tokens angles = launch.kernel.subspan(name.size());
    const std::vector<Tokens> templates = take_items(angles);
    const std::vector<Tokens> geometry = split_geometry(launch.geometry);
    const std::vector<Tokens> arguments = take_items(launch.rest);
    if (geometry.size() < 2 || arguments.size() != kernel.arguments.size()) continue;

    const std::vector<cxx::Declaration> declarations = cxx::read_declarations(code.tokens);
    const cxx::Declaration* host = holder_of(launch, declarations);
    const bool is_in_function = host != nullptr && host->kind == cxx::Declaration::Kind::function;
    if (is_in_function) site.host = signature_of(*host);
    const std::size_t body = is_in_function ? &host->head.back() + 1 - code.tokens.data() : 0;
    Translator translator(code.directives, {code.tokens.data(), &name.back() + 1}, body, macros,
                          site);
    site.grid = translator.sizes(geometry[0]);
    site.block = translator.sizes(geometry[1]);
    site.shared_bytes = geometry.size() > 2 ? translator.number(geometry[2]) : "0";
    site.arguments = translate_all(translator, arguments, kernel.arguments);
    site.templates = translate_all(translator, templates, kernel.templates);
    return site;
  }
  return std::nullopt;
}

}  // namespace

bool is_integer(const Parameter& parameter) {
  const std::optional<ElementType> type = spec::parse_cxx_type(parameter.type);
  return parameter.pointers == 0 && type && !is_floating(*type) && parameter.type != "bool";
}

std::optional<LaunchSite> find_launch(std::string_view source, const Signature& kernel,
                                      const std::vector<Parameter>& macros) {
  for (const cxx::Code& code : cxx::readings_of(source)) {
    if (std::optional<LaunchSite> site = find_launch_in(code, kernel, macros)) return site;
  }
  return std::nullopt;
}

}  // namespace kjit::init
