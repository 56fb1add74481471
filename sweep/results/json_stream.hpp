#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/json.hpp"
#include "base/write_in_pieces.hpp"

namespace kjit::sweep {

// Writes the same text as `dump_json`, but builds long arrays one item at a time. As a tree, JSON
// takes several times the memory of its text.
class JsonStream {
 public:
  JsonStream(const WritePiece& write, bool is_indented)
      : write_(write), is_indented_(is_indented) {}

  // Writes `object`. The array under `key` gets the items that `add_items` writes.
  void object(const Json& object, std::string_view key, const std::function<void()>& add_items);

  // Call this before each item, and then one of `object`, `value` and `text`.
  void next_item();
  void value(const Json& value);
  void text(std::string_view json);

 private:
  void open(char bracket);
  void close(char bracket);
  std::string line_break() const;

  const WritePiece& write_;
  bool is_indented_;
  std::string unwritten_;
  std::size_t depth_ = 0;
  bool is_empty_ = true;  // of the innermost open bracket
};

}  // namespace kjit::sweep
