#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Writes sweep files. Whatever a name, a string or a comment holds, it stays that one thing.
namespace kjit::spec {

class TomlKey {
 public:
  // In quotes only if it needs them.
  TomlKey(const std::string& name);
  TomlKey(const char* name) : TomlKey(std::string(name)) {}

  static TomlKey quoted(const std::string& name);
  static TomlKey dotted(const TomlKey& table, const TomlKey& member);

  const std::string& text() const { return text_; }

 private:
  TomlKey() = default;

  std::string text_;
};

class TomlValue {
 public:
  using Members = std::vector<std::pair<TomlKey, TomlValue>>;

  static TomlValue string(std::string_view text);
  static TomlValue boolean(bool flag);
  // `spelling` must be that of a number, such as "-3" or "1e-4".
  static TomlValue number(std::string spelling) { return TomlValue(std::move(spelling)); }
  // A number if it is only digits, and otherwise a string.
  static TomlValue expression(const std::string& text);

  static TomlValue list(const std::vector<TomlValue>& items);
  static TomlValue strings(const std::vector<std::string>& texts);
  // On several lines if it is long. `depth` counts the wrapped lists around it.
  static TomlValue wrapped_list(const std::vector<TomlValue>& items, std::size_t depth = 0);
  static TomlValue table(const Members& members);

  const std::string& text() const { return text_; }

 private:
  explicit TomlValue(std::string text) : text_(std::move(text)) {}

  std::string text_;
};

// A sweep file, or some lines of one.
class SweepWriter {
 public:
  void add(const TomlKey& key, const TomlValue& value);
  void append(const SweepWriter& lines) { text_ += lines.text_; }
  // It may have several lines. Another writer's text makes keys that are commented out.
  void comment(std::string_view text);
  void blank_line() { text_ += '\n'; }

  void start_table(const TomlKey& name);  // [name]
  void start_item(const TomlKey& array);  // [[array]]

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace kjit::spec
