#include "tools/capture/kernel_name.hpp"

#include <regex.h>

#include <array>

#include "base/demangle.hpp"
#include "base/reject.hpp"
#include "base/text.hpp"
#include "cxx/tokens.hpp"

namespace kjit::capture {
namespace {

using cxx::Tokens;

// Removes the bracket that `tokens` end with, if `close` closes it, and returns it.
Tokens take_last_group(Tokens& tokens, std::string_view close) {
  if (tokens.empty() || tokens.back() != close) return {};
  const Tokens group = tokens.subspan(start_of_last_group(tokens));
  tokens = tokens.first(tokens.size() - group.size());
  return group;
}

// What follows the last space outside angle brackets, which leaves out a return type.
Tokens last_word(Tokens tokens) {
  for (Tokens rest = tokens; !rest.empty();) {
    if (take_last_group(rest, ">").empty()) rest = rest.first(rest.size() - 1);
    if (!rest.empty() && rest.back().text.end() != tokens[rest.size()].text.begin())
      return tokens.subspan(rest.size());
  }
  return tokens;
}

}  // namespace

std::string instance_in(const std::string& declaration) {
  const std::vector<cxx::Token> tokens = cxx::lex(declaration);
  Tokens rest = tokens;
  take_last_group(rest, ")");
  return std::string(text_of(last_word(rest)));
}

KernelName::KernelName(const std::string& symbol) {
  const std::string whole = replace_all(demangle(symbol), "(anonymous namespace)::", "");
  const std::vector<cxx::Token> tokens = cxx::lex(whole);
  Tokens rest = tokens;
  parameters = text_of(take_last_group(rest, ")"));
  rest = last_word(rest);
  instance = text_of(rest);
  Tokens angles = take_last_group(rest, ">");
  qualified = text_of(rest);
  plain = qualified.substr(qualified.rfind(':') + 1);
  for (const Tokens item : take_items(angles)) template_arguments.push_back(spell(item));
}

// std::regex recurses for each character, and a name from a template library has thousands.
struct KernelPattern::Compiled : regex_t {};

KernelPattern::KernelPattern(const std::string& pattern) : text_(pattern) {
  Compiled compiled{};
  if (const int error = ::regcomp(&compiled, pattern.c_str(), REG_EXTENDED | REG_NOSUB);
      error != 0) {
    std::array<char, 200> reason{};
    ::regerror(error, &compiled, reason.data(), reason.size());
    reject("'{}' is not a regular expression: {}", pattern, reason.data());
  }
  compiled_ = std::shared_ptr<Compiled>(new Compiled(compiled), [](Compiled* owned) {
    ::regfree(owned);
    delete owned;
  });
}

bool KernelPattern::matches(const std::string& symbol) const {
  const std::string name = KernelName(symbol).instance;
  return contains(name, text_) || ::regexec(compiled_.get(), name.c_str(), 0, nullptr, 0) == 0;
}

}  // namespace kjit::capture
