#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "cxx/lexer.hpp"

namespace kjit::compile {

using Tokens = std::span<const Token>;

bool has(Tokens tokens, std::string_view spelling);

// A declaration at namespace or class scope, as far as it can be parsed without preprocessing.
struct Declaration {
  enum class Kind : std::uint8_t {
    function,  // also `Type name(arguments);`, which looks the same
    type,      // a class, an alias or a using-declaration
    variable,
    other,  // an enum, a static_assert, a using-directive, or a macro that stands alone
  };

  Kind kind = Kind::other;
  std::span<const Token> tokens{};
  std::span<const Token> head{};          // up to its body or initializer
  std::vector<std::string_view> names{};  // what it declares; "operator" for any operator
  std::string_view owner{};               // X, for a definition of X::name
  bool specialization = false;
  std::vector<Declaration> members{};  // of a class
};

// Whether a member can be removed without changing its class's layout.
bool is_detachable(const Declaration& member);

// The tokens of a declaration. For a class, its detachable members are left out.
std::vector<Tokens> own_tokens(const Declaration& declaration);

// The declarations of one file. They point into the Outline, so it can be neither copied nor moved.
class Outline {
 public:
  explicit Outline(std::string_view source);
  Outline(const Outline&) = delete;
  Outline& operator=(const Outline&) = delete;

  // Includes the declarations inside namespaces, but not the namespaces themselves. Empty if the
  // brackets do not balance.
  const std::vector<Declaration>& declarations() const { return declarations_; }
  const std::vector<Token>& directives() const { return directives_; }

  // Its text. If it ends inside an #if, that includes the other endings in the #else.
  std::string_view extent_of(const Declaration& declaration) const;

 private:
  std::vector<Token> code_;
  std::vector<Token> directives_;
  std::vector<Declaration> declarations_;
};

// Whether the name has at least three characters, and no lower-case letter.
bool looks_like_macro(std::string_view name);

}  // namespace kjit::compile
