#include "tools/capture/kernel_name.hpp"

#include <regex.h>

#include <array>

#include "base/demangle.hpp"
#include "base/reject.hpp"
#include "base/text.hpp"
#include "cxx/declarations.hpp"

namespace kjit::capture {
namespace {

// Where the bracket opens that the text's last character closes.
std::size_t start_of_last_bracket(std::string_view text, char open, char close) {
  int depth = 0;
  for (std::size_t at = text.size(); text.ends_with(close) && at-- > 0;) {
    depth += static_cast<int>(text[at] == close) - static_cast<int>(text[at] == open);
    if (depth == 0) return at;
  }
  return text.size();
}

// What follows the last space outside brackets, which leaves out a return type.
std::string last_word(const std::string& text) {
  int depth = 0;
  for (std::size_t at = text.size(); at-- > 0;) {
    depth += static_cast<int>(text[at] == '>') - static_cast<int>(text[at] == '<');
    if (depth == 0 && text[at] == ' ') return text.substr(at + 1);
  }
  return text;
}

}  // namespace

std::string instance_in(const std::string& declaration) {
  return last_word(declaration.substr(0, start_of_last_bracket(declaration, '(', ')')));
}

KernelName::KernelName(const std::string& symbol) {
  const std::string whole = replace_all(demangle(symbol), "(anonymous namespace)::", "");
  instance = instance_in(whole);
  parameters = whole.substr(start_of_last_bracket(whole, '(', ')'));
  qualified = instance.substr(0, start_of_last_bracket(instance, '<', '>'));
  plain = qualified.substr(qualified.rfind(':') + 1);
  const std::vector<Token> tokens = lex(std::string_view(instance).substr(qualified.size()));
  Tokens rest = tokens;
  for (const Tokens item : take_items(rest)) template_arguments.push_back(spell(item));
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
  compiled_.reset(new Compiled(compiled), [](Compiled* owned) {
    ::regfree(owned);
    delete owned;
  });
}

bool KernelPattern::matches(const std::string& symbol) const {
  const std::string name = KernelName(symbol).instance;
  return contains(name, text_) || ::regexec(compiled_.get(), name.c_str(), 0, nullptr, 0) == 0;
}

}  // namespace kjit::capture
