#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "cxx/declarations.hpp"

namespace kjit::cxx {

// The tokens of one file. Both branches of an #if are read if the first one's brackets balance. If
// they do not, the branches are alternatives, and only one is read. #if 0 is never read.
struct Code {
  enum class Alternative : std::uint8_t { first, last };

  explicit Code(std::string_view source, Alternative wanted = Alternative::first);

  std::vector<Token> tokens;
  std::vector<Token> directives;
  bool is_balanced = true;
  bool has_alternatives = false;
};

// The file with its first alternatives, and then, if it has any, with its last.
std::vector<Code> readings_of(std::string_view source);

// The declarations of a file that is to be edited. They point into the Outline, so it can be
// neither copied nor moved.
class Outline {
 public:
  explicit Outline(std::string_view source);
  Outline(const Outline&) = delete;
  Outline& operator=(const Outline&) = delete;

  // Empty if the brackets do not balance, since where each ends would be a guess.
  const std::vector<Declaration>& declarations() const { return declarations_; }
  const std::vector<Token>& directives() const { return code_.directives; }

  // Its text. If it ends inside an #if, that includes the other endings in the #else.
  std::string_view extent_of(const Declaration& declaration) const;

 private:
  Code code_;
  std::vector<Declaration> declarations_;
};

}  // namespace kjit::cxx
