#include "cxx/outline.hpp"

#include <algorithm>
#include <initializer_list>

#include "base/text.hpp"

namespace kjit::compile {
namespace {

constexpr int max_nesting = 64;

bool is_any(const Token& token, std::initializer_list<std::string_view> spellings) {
  return std::find(spellings.begin(), spellings.end(), token.text) != spellings.end();
}

bool opens(const Token& token) { return is_any(token, {"(", "[", "{"}); }
bool closes(const Token& token) { return is_any(token, {")", "]", "}"}); }

// Words whose parentheses are not a function's parameters.
bool is_attribute(const Token& token) {
  return is_any(
      token, {"__attribute__", "__declspec", "__launch_bounds__", "__cluster_dims__", "__maxnreg__",
              "__align__", "alignas", "decltype", "noexcept", "requires", "sizeof", "explicit"});
}

// A macro such as FMT_BEGIN_NAMESPACE is not part of the declaration on the next line.
bool opens_or_closes_scope(std::string_view macro) {
  const std::vector<std::string> words = split(macro, '_');
  return std::ranges::any_of(words, [](const std::string& word) {
    return word == "NAMESPACE" || word == "BEGIN" || word == "END" || word == "PUSH" ||
           word == "POP";
  });
}

// Tracks #if and #else. Both branches are read if the first one's brackets balance. If they do not,
// the branches are alternatives, and only the first is read. #if 0 is never read.
class Branches {
 public:
  void enter(const std::vector<Token>& directive) {
    if (directive.empty()) return;
    if (is_any(directive[0], {"if", "ifdef", "ifndef"})) {
      open_.push_back({depth_, hidden_});
      hidden_ = hidden_ || (directive.size() == 2 && directive[1] == "0");
    } else if (!open_.empty() && is_any(directive[0], {"else", "elif"})) {
      hidden_ = open_.back().hidden || depth_ != open_.back().depth;
    } else if (!open_.empty() && directive[0] == "endif") {
      hidden_ = open_.back().hidden;
      open_.pop_back();
    }
  }

  bool admit(const Token& token) {
    if (!hidden_) depth_ += static_cast<int>(opens(token)) - static_cast<int>(closes(token));
    return !hidden_;
  }

 private:
  struct Conditional {
    int depth;
    bool hidden;
  };
  std::vector<Conditional> open_;
  int depth_ = 0;
  bool hidden_ = false;
};

class Splitter {
 public:
  explicit Splitter(std::span<const Token> code) : code_(code), closing_bracket_(code.size()) {}

  std::vector<Declaration> run() {
    std::vector<std::size_t> open;
    for (std::size_t i = 0; i < code_.size(); ++i) {
      if (opens(code_[i])) open.push_back(i);
      if (!closes(code_[i])) continue;
      if (open.empty()) return {};
      closing_bracket_[open.back()] = i;
      open.pop_back();
    }
    std::vector<Declaration> found;
    if (open.empty()) read_scope(0, code_.size(), 0, found);
    return found;
  }

 private:
  const Token& at(std::size_t i) const {
    static constexpr Token beyond{Token::Kind::punctuation, ";"};
    return i < code_.size() ? code_[i] : beyond;
  }

  std::size_t next(std::size_t i) const { return (opens(at(i)) ? closing_bracket_[i] : i) + 1; }

  // Whether the two tokens from `i` spell an operator such as "<=".
  bool spells(std::size_t i, std::string_view operation) const {
    return i + 1 < code_.size() &&
           std::string_view(at(i).text.begin(), at(i + 1).text.end()) == operation;
  }

  // A '<' opens arguments only after a name.
  std::size_t past_angles(std::size_t i) const {
    for (int depth = 0; !is_any(at(i), {";", "}", ")"}); i = next(i)) {
      if (spells(i, "<=") || spells(i, "<<") || (spells(i, ">=") && !spells(i + 1, "=="))) {
        ++i;
        continue;
      }
      const bool opens_arguments = at(i) == "<" && (depth == 0 || at(i - 1).is_identifier());
      depth += static_cast<int>(opens_arguments) - static_cast<int>(at(i) == ">");
      if (depth == 0) return i + 1;
    }
    return i;
  }

  bool starts_line(std::size_t i) const {
    const char* gap = at(i - 1).text.end();
    return i >= code_.size() || contains({gap, code_[i].text.data()}, "\n");
  }

  // The '{' of a namespace or a linkage block that starts at `i`, or 0.
  std::size_t scope_brace(std::size_t i) const {
    if (at(i) == "extern") {
      return at(i + 1).kind == Token::Kind::literal && at(i + 2) == "{" ? i + 2 : 0;
    }
    if (at(i) == "inline") ++i;
    if (at(i) != "namespace") return 0;
    while (!is_any(at(i), {"{", "=", ";"})) ++i;
    return at(i) == "{" ? i : 0;
  }

  void read_scope(std::size_t i, std::size_t end, int nesting, std::vector<Declaration>& found) {
    while (i < end && nesting < max_nesting) {
      if (is_any(at(i), {";", ":", "public", "protected", "private"})) {
        ++i;
      } else if (const std::size_t brace = scope_brace(i); brace != 0 && brace < end) {
        read_scope(brace + 1, closing_bracket_[brace], nesting + 1, found);
        i = next(brace);
      } else {
        found.push_back(read_declaration(i, end, nesting));
        i += found.back().tokens.size();
      }
    }
  }

  Declaration read_declaration(std::size_t begin, std::size_t end, int nesting) {
    Declaration declaration;
    std::size_t i = begin;
    while (at(i) == "template" && at(i + 1) == "<") i = past_angles(i + 1);

    if (looks_like_macro(at(i).text)) {
      const std::size_t after = at(i + 1) == "(" ? next(i + 1) : i + 1;
      const bool alone = at(after) == ";" || at(after) == "namespace" ||
                         ((after > i + 1 || opens_or_closes_scope(at(i).text)) &&
                          starts_line(after) && !is_any(at(after), {"{", ":"}));
      if (alone) return finish(std::move(declaration), begin, after, after, end);
    }
    const bool plain = is_any(at(i), {"static_assert", "enum", "template"}) ||
                       is_any(at(i + 1), {"namespace", "enum"});
    if (!plain) {
      const bool alias = is_any(at(i), {"typedef", "using", "namespace"});
      declaration.kind = alias ? Declaration::Kind::type : Declaration::Kind::variable;
    }

    const bool is_using = at(i) == "using";
    std::size_t head_end = 0;
    bool in_initializer = false;
    for (; i < end && at(i) != ";"; i = next(i)) {
      if (is_any(at(i), {"=", "{"}) && head_end == 0) head_end = i;
      if (at(i) == "=" || (at(i) == "," && !is_using)) in_initializer = at(i) == "=";
      if (plain || in_initializer) continue;
      if (at(i) == "(" && at(i + 1) == "*") declaration.names.push_back(at(i + 2).text);
      if (!at(i).is_identifier() || is_attribute(at(i))) continue;
      if (is_any(at(i), {"struct", "class", "union"})) {
        if (const std::size_t brace = read_class(i, end, nesting, declaration)) i = brace - 1;
        continue;
      }
      const std::size_t after =
          at(i + 1) == "<" && at(i) != "operator" ? past_angles(i + 1) : i + 1;
      if (at(after) == "::") declaration.owner = at(i).text;
      const bool is_function = at(i) == "operator" || (at(after) == "(" && at(after + 1) != "*");
      if (is_function && declaration.kind == Declaration::Kind::variable) {
        if (!is_any(at(i - 1), {"::", "~"})) declaration.owner = {};
        declaration.names = {at(i).text};
        return read_function(std::move(declaration), begin, after, end);
      }
      if (is_any(at(after), {"=", ";", ",", "[", "{"})) declaration.names.push_back(at(i).text);
      i = after - 1;
    }
    return finish(std::move(declaration), begin, head_end != 0 ? head_end : i, i + 1, end);
  }

  // Returns the '{' of the class that `i` introduces; 0 if the class is not defined here.
  std::size_t read_class(std::size_t i, std::size_t end, int nesting, Declaration& declaration) {
    std::string_view name;
    bool specialization = false;
    int words = 0;
    for (++i; !is_any(at(i), {"{", ":", ";", "*", "&", "=", "}", ")"});) {
      if (at(i) == "<") {
        specialization = true;
        i = past_angles(i);
        continue;
      }
      if (at(i) == "(" && !is_attribute(at(i - 1)) && !looks_like_macro(at(i - 1).text)) return 0;
      if (at(i).is_identifier() && at(i) != "final" && at(i + 1) != "(") {
        name = at(i).text;
        ++words;
      }
      i = next(i);
    }
    if (at(i) == ";" && words == 1) declaration.kind = Declaration::Kind::type;
    if (!is_any(at(i), {"{", ":"})) return 0;
    while (!is_any(at(i), {"{", ";"})) i = next(i);
    if (i >= end || at(i) != "{") return 0;
    declaration.kind = Declaration::Kind::type;
    if (!name.empty()) declaration.names.push_back(name);
    declaration.specialization = specialization;
    read_scope(i + 1, closing_bracket_[i], nesting + 1, declaration.members);
    return i;
  }

  Declaration read_function(Declaration declaration, std::size_t begin, std::size_t i,
                            std::size_t end) {
    declaration.kind = Declaration::Kind::function;
    bool in_initializers = false;
    for (; i < end && at(i) != ";"; i = next(i)) {
      in_initializers = in_initializers || at(i) == ":";
      const bool initializes_member = in_initializers && !is_any(at(i - 1), {")", "}"});
      if (at(i) == "{" && !initializes_member) {
        return finish(std::move(declaration), begin, i, next(i), end);
      }
    }
    return finish(std::move(declaration), begin, i, i + 1, end);
  }

  Declaration finish(Declaration declaration, std::size_t begin, std::size_t head_end,
                     std::size_t last, std::size_t end) const {
    declaration.tokens = code_.subspan(begin, std::clamp(last, begin + 1, end) - begin);
    declaration.head =
        declaration.tokens.first(std::min(head_end - begin, declaration.tokens.size()));
    return declaration;
  }

  std::span<const Token> code_;
  std::vector<std::size_t> closing_bracket_;  // for each opening bracket, by token index
};

}  // namespace

bool has(Tokens tokens, std::string_view spelling) {
  return std::find(tokens.begin(), tokens.end(), spelling) != tokens.end();
}

bool is_detachable(const Declaration& member) {
  return member.kind == Declaration::Kind::function || has(member.head, "static") ||
         has(member.head, "using") || has(member.head, "typedef");
}

std::vector<Tokens> own_tokens(const Declaration& declaration) {
  std::vector<Tokens> parts;
  const Token* from = declaration.tokens.data();
  for (const Declaration& member : declaration.members) {
    if (!is_detachable(member)) continue;
    parts.emplace_back(from, member.tokens.data());
    from = member.tokens.data() + member.tokens.size();
  }
  parts.emplace_back(from, declaration.tokens.data() + declaration.tokens.size());
  return parts;
}

bool looks_like_macro(std::string_view name) {
  return name.size() > 2 && is_identifier(name) &&
         std::none_of(name.begin(), name.end(), [](char c) { return c >= 'a' && c <= 'z'; });
}

std::string_view Outline::extent_of(const Declaration& declaration) const {
  const char* begin = declaration.tokens.front().text.begin();
  const char* end = declaration.tokens.back().text.end();
  const auto starts_before = [](const Token& token, const char* at) {
    return token.text.begin() < at;
  };
  const Token* after = declaration.tokens.data() + declaration.tokens.size();
  const char* limit = after == code_.data() + code_.size() ? nullptr : after->text.begin();
  int open = 0;
  auto directive = std::lower_bound(directives_.begin(), directives_.end(), begin, starts_before);
  for (; directive != directives_.end() && (directive->text.begin() < end || open > 0);
       ++directive) {
    if (limit != nullptr && directive->text.begin() > limit) break;
    const std::vector<Token> words = lex_directive(*directive);
    if (!words.empty())
      open +=
          static_cast<int>(words[0].text.starts_with("if")) - static_cast<int>(words[0] == "endif");
    end = std::max(end, directive->text.end());
  }
  return {begin, end};
}

Outline::Outline(std::string_view source) {
  Branches branches;
  for (const Token& token : lex(source)) {
    if (token.kind == Token::Kind::directive) {
      directives_.push_back(token);
      branches.enter(lex_directive(token));
    } else if (branches.admit(token)) {
      code_.push_back(token);
    }
  }
  declarations_ = Splitter(code_).run();
}

}  // namespace kjit::compile
