#include "spec/file/sweep_writer.hpp"

#include <fmt/core.h>

#include <charconv>
#include <functional>

#include "base/display.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

// kjit.autotune names its stored winners by a digest of what this writes, so a change to the
// spelling of a string, a list or a table would lose them.
namespace kjit::spec {
namespace {

constexpr std::size_t line_width = 100;

// A JSON string is also a TOML string, except that TOML forbids a raw DEL.
std::string toml_string(std::string_view text) {
  return replace_all(dump_json(text, -1), "\x7f", "\\u007f");
}

std::string toml_assignment(const TomlKey& key, const TomlValue& value) {
  return fmt::format("{} = {}", key.text(), value.text());
}

}  // namespace

TomlKey::TomlKey(const std::string& name) : text_(is_identifier(name) ? name : toml_string(name)) {}

TomlKey TomlKey::quoted(const std::string& name) {
  TomlKey key;
  key.text_ = toml_string(name);
  return key;
}

TomlKey TomlKey::dotted(const TomlKey& table, const TomlKey& member) {
  TomlKey key;
  key.text_ = fmt::format("{}.{}", table.text_, member.text_);
  return key;
}

TomlValue TomlValue::string(std::string_view text) { return TomlValue(toml_string(text)); }

TomlValue TomlValue::boolean(bool flag) { return TomlValue(flag ? "true" : "false"); }

// TOML's integers have no leading zeros, and fit in 64 bits.
TomlValue TomlValue::expression(const std::string& text) {
  std::int64_t whole = 0;
  std::from_chars(text.data(), text.data() + text.size(), whole);
  return whole >= 0 && std::to_string(whole) == text ? number(text) : string(text);
}

TomlValue TomlValue::list(const std::vector<TomlValue>& items) {
  return TomlValue(fmt::format("[{}]", join(items, ", ", std::mem_fn(&TomlValue::text))));
}

TomlValue TomlValue::strings(const std::vector<std::string>& texts) {
  return TomlValue(fmt::format("[{}]", join(texts, ", ", toml_string)));
}

TomlValue TomlValue::wrapped_list(const std::vector<TomlValue>& items, std::size_t depth) {
  constexpr std::size_t room_for_key = 8;
  if (TomlValue line = list(items); line.text_.size() + room_for_key < line_width) return line;
  const std::string indent(2 * depth, ' ');
  std::string text = "[";
  for (const TomlValue& item : items) {
    const bool fits =
        text.size() > 1 && text.size() - text.rfind('\n') + item.text_.size() < line_width;
    text += fmt::format("{}{},", fits ? " " : "\n  " + indent, item.text_);
  }
  return TomlValue(fmt::format("{}\n{}]", text, indent));
}

TomlValue TomlValue::table(const Members& members) {
  const auto spell = [](const auto& member) {
    return toml_assignment(member.first, member.second);
  };
  return TomlValue(fmt::format("{{ {} }}", join(members, ", ", spell)));
}

void SweepWriter::add(const TomlKey& key, const TomlValue& value) {
  text_ += toml_assignment(key, value) + "\n";
}

void SweepWriter::comment(std::string_view text) {
  const std::string valid_utf8 = parse_json(dump_json(text, -1));
  for (const std::string& line : split(printable(valid_utf8), '\n'))
    text_ += fmt::format("# {}\n", line);
}

void SweepWriter::start_table(const TomlKey& name) { text_ += fmt::format("[{}]\n", name.text()); }

void SweepWriter::start_item(const TomlKey& array) {
  text_ += fmt::format("[[{}]]\n", array.text());
}

}  // namespace kjit::spec
