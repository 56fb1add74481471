#include "cxx/tokens.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace kjit::cxx {
namespace {

// Whether the two tokens from `i` spell an operator such as "<=".
bool spells(Tokens tokens, std::size_t i, std::string_view operation) {
  return i + 1 < tokens.size() && text_of(tokens.subspan(i, 2)) == operation;
}

bool compares_or_shifts(Tokens tokens, std::size_t i) {
  return spells(tokens, i, "<=") || spells(tokens, i, "<<") ||
         (spells(tokens, i, ">=") && !spells(tokens, i + 1, "=="));
}

bool may_open_arguments(Tokens tokens, std::size_t i) {
  return tokens[i] == "<" && i > 0 && tokens[i - 1].is_identifier() &&
         !compares_or_shifts(tokens, i);
}

}  // namespace

bool is_one_of(const Token& token, std::initializer_list<std::string_view> spellings) {
  return std::ranges::find(spellings, token.text) != spellings.end();
}

bool has(Tokens tokens, std::string_view spelling) {
  return before(tokens, {spelling}).size() < tokens.size();
}

Tokens before(Tokens tokens, std::initializer_list<std::string_view> spellings) {
  const auto is_end = [&](const Token& token) { return is_one_of(token, spellings); };
  return {tokens.begin(), std::ranges::find_if(tokens, is_end)};
}

std::string spell(Tokens tokens) {
  std::string text;
  for (const Token& token : tokens) {
    if (!text.empty() && is_identifier_char(text.back()) && is_identifier_char(token.text[0]))
      text += ' ';
    text += token.text;
  }
  return text;
}

std::string_view text_of(Tokens tokens) {
  if (tokens.empty()) return {};
  return {tokens.front().text.begin(), tokens.back().text.end()};
}

int depth_change(const Token& token) {
  const char c = token.text[0];
  return static_cast<int>(c == '(' || c == '[' || c == '{') -
         static_cast<int>(c == ')' || c == ']' || c == '}');
}

std::size_t past_group(Tokens tokens, std::size_t i) {
  for (int depth = 0; i < tokens.size();) {
    depth += depth_change(tokens[i++]);
    if (depth <= 0) break;
  }
  return i;
}

std::size_t past_angles(Tokens tokens, std::size_t i) {
  for (int depth = 0; i < tokens.size() && !is_one_of(tokens[i], {";", "}", ")"});
       i = past_group(tokens, i)) {
    if (compares_or_shifts(tokens, i)) {
      ++i;
      continue;
    }
    const bool opens = depth == 0 ? tokens[i] == "<" : may_open_arguments(tokens, i);
    depth += static_cast<int>(opens) - static_cast<int>(tokens[i] == ">");
    if (depth == 0) return i + 1;
  }
  return i;
}

std::size_t start_of_last_group(Tokens tokens) {
  int depth = 0;
  for (std::size_t at = tokens.size(); at-- > 0;) {
    if (compares_or_shifts(tokens, at) || (at > 0 && spells(tokens, at - 1, "<<"))) continue;
    depth += static_cast<int>(tokens[at] == tokens.back().text) -
             static_cast<int>(tokens[at] == (tokens.back() == ")" ? "(" : "<"));
    if (depth == 0) return at;
  }
  return 0;
}

std::vector<Tokens> split_items(Tokens tokens) {
  std::vector<Tokens> items;
  std::size_t start = 0;
  std::size_t searched = 0;  // how far a "<" that proved to be a comparison was followed
  for (std::size_t i = 0; i < tokens.size(); i = past_group(tokens, i)) {
    if (i >= searched && may_open_arguments(tokens, i)) {
      searched = past_angles(tokens, i);
      if (tokens[searched - 1] == ">") i = searched - 1;
    } else if (tokens[i] == ",") {
      if (i > start) items.push_back(tokens.subspan(start, i - start));
      start = i + 1;
    }
  }
  if (start < tokens.size()) items.push_back(tokens.subspan(start));
  return items;
}

std::vector<Tokens> take_items(Tokens& tokens) {
  if (tokens.empty()) return {};
  const std::size_t end = tokens[0] == "<" ? past_angles(tokens, 0) : past_group(tokens, 0);
  const Tokens inside = end > 2 ? tokens.subspan(1, end - 2) : Tokens();
  tokens = tokens.subspan(end);
  return split_items(inside);
}

bool looks_like_macro(std::string_view name) {
  return name.size() > 2 && is_identifier(name) &&
         std::ranges::none_of(name, [](char c) { return c >= 'a' && c <= 'z'; });
}

std::string unqualified(std::string_view name) {
  const std::string_view outer = name.substr(0, name.find('<'));
  return std::string(outer.substr(outer.rfind(':') + 1));
}

}  // namespace kjit::cxx
