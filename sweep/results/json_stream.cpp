#include "sweep/results/json_stream.hpp"

#include <utility>

#include "base/text.hpp"

namespace kjit::sweep {

void JsonStream::object(const Json& object, std::string_view key,
                        const std::function<void()>& add_items) {
  open('{');
  for (const auto& member : object.items()) {
    next_item();
    value(member.key());
    text(is_indented_ ? ": " : ":");
    if (member.key() != key) {
      value(member.value());
      continue;
    }
    open('[');
    add_items();
    close(']');
  }
  close('}');
  if (depth_ == 0) write_(std::exchange(unwritten_, {}));
}

void JsonStream::next_item() {
  if (!std::exchange(is_empty_, false)) text(",");
  text(line_break());
}

void JsonStream::value(const Json& value) {
  text(is_indented_ ? replace_all(dump_json(value, 1), "\n", line_break()) : dump_json(value, -1));
}

void JsonStream::text(std::string_view json) {
  constexpr std::size_t piece_bytes = 1 << 16;
  unwritten_ += json;
  if (unwritten_.size() < piece_bytes) return;
  write_(unwritten_);
  unwritten_.clear();
}

void JsonStream::open(char bracket) {
  unwritten_ += bracket;
  ++depth_;
  is_empty_ = true;
}

void JsonStream::close(char bracket) {
  --depth_;
  if (!std::exchange(is_empty_, false)) text(line_break());
  unwritten_ += bracket;
}

std::string JsonStream::line_break() const {
  return is_indented_ ? "\n" + std::string(depth_, ' ') : "";
}

}  // namespace kjit::sweep
