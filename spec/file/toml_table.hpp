#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "spec/expr/expression.hpp"
#include "spec/file/toml_parser.hpp"

// Wraps toml++ so that every error has a location. Only the readers of sweep files include this.
namespace kjit::spec {

class Table;

// What to do with a key that is in both a table and the base table that it overrides.
enum class Overlap : std::uint8_t { replace, merge };

// One value in the file.
class Field {
 public:
  Field(const toml::node& node, const std::string& file, std::string key)
      : node_(&node),
        location_{file, node.source().begin.line, node.source().begin.column, std::move(key)} {}

  const Location& location() const { return location_; }
  // Where a string's first character is.
  Location text_location() const { return location_.shifted(is_string() ? 1 : 0); }

  bool is_string() const { return node_->is_string(); }
  bool is_list() const { return node_->is_array(); }
  bool is_table() const { return node_->is_table(); }

  std::string string() const { return as<std::string>("a string"); }
  bool boolean() const { return as<bool>("true or false"); }
  std::int64_t integer() const { return as<std::int64_t>("a whole number"); }

  double non_negative() const {
    const double number =
        node_->is_integer() ? static_cast<double>(integer()) : as<double>("a number");
    if (!(number >= 0 && number < 1e300))
      location_.fail("expected a finite number that is not negative");
    return number;
  }

  // Strings are taken as they are.
  Value literal() const {
    if (is_string()) return {string()};
    if (node_->is_boolean()) return {boolean()};
    if (node_->is_integer()) return {integer()};
    return {as<double>("a number, a string, true or false")};
  }

  // A lone value counts as a list of one.
  std::vector<Field> items() const {
    if (!is_list()) return {*this};
    std::vector<Field> fields;
    for (const toml::node& item : *node_->as_array())
      fields.emplace_back(item, location_.file, location_.key);
    return fields;
  }

  // The index of its text among `choices`, in any letter case.
  std::size_t choice(const std::vector<std::string>& choices) const {
    const auto found = std::find(choices.begin(), choices.end(), lowercase(string()));
    if (found != choices.end()) return found - choices.begin();
    location_.fail(fmt::format("'{}' is not one of {}", string(), join(choices, ", ")),
                   did_you_mean(string(), choices));
  }

  // If this field overrides a table, the result also has that table's other keys.
  Table table(Overlap overlap = Overlap::replace) const;

  // The items of every field that this one overrides, and then its own.
  std::vector<Field> all_items() const {
    std::vector<Field> fields = overridden_ ? overridden_->all_items() : std::vector<Field>();
    for (Field& item : items()) fields.push_back(std::move(item));
    return fields;
  }

  Field overriding(const Field& base) const {
    Field field = *this;
    field.overridden_ =
        std::make_shared<const Field>(overridden_ ? overridden_->overriding(base) : base);
    return field;
  }

 private:
  template <class T>
  T as(const char* wanted) const {
    if (const auto value = node_->value_exact<T>()) return *value;
    location_.fail(fmt::format("expected {}", wanted));
  }

  const toml::node* node_;
  Location location_;
  std::shared_ptr<const Field> overridden_;
};

class Table {
 public:
  struct Entry {
    std::string key;
    Location key_location;
    Field value;
  };

  Table(const toml::table& table, Location location) : location_(std::move(location)) {
    for (const auto& [key, node] : table) {
      const std::string name(key.str());
      entries_.push_back(
          {name,
           {location_.file, key.source().begin.line, key.source().begin.column, location_.key},
           Field(node, location_.file, name)});
    }
    std::sort(entries_.begin(), entries_.end(), [](const Entry& a, const Entry& b) {
      return std::tie(a.key_location.line, a.key_location.column) <
             std::tie(b.key_location.line, b.key_location.column);
    });
  }

  const Location& location() const { return location_; }
  const std::vector<Entry>& entries() const { return entries_; }  // in the file's order

  // Merges this table over `base`. The keys of `base` come first, in their order.
  Table over(const Table& base, Overlap overlap) const {
    Table both = *this;
    both.entries_ = base.entries_;
    for (const Entry& own : entries_) {
      const auto other = std::find_if(both.entries_.begin(), both.entries_.end(),
                                      [&](const Entry& entry) { return entry.key == own.key; });
      if (other == both.entries_.end()) {
        both.entries_.push_back(own);
      } else {
        *other = {own.key, own.key_location,
                  overlap == Overlap::merge ? own.value.overriding(other->value) : own.value};
      }
    }
    return both;
  }

  // A key that is not in the space-separated `keys` is a mistake.
  void allow_only(std::string_view keys) const {
    const std::vector<std::string> known = split(keys, ' ');
    for (const auto& [key, where, value] : entries_) {
      if (std::find(known.begin(), known.end(), key) != known.end()) continue;
      const std::string suggestion = did_you_mean(key, known);
      where.fail(fmt::format("unknown key '{}'", key),
                 suggestion.empty() ? "; the keys are " + join(known, ", ") : suggestion);
    }
  }

  std::optional<Field> find(std::string_view key) const {
    for (const Entry& entry : entries_) {
      if (entry.key == key) return entry.value;
    }
    return std::nullopt;
  }

  Field at(std::string_view key) const {
    if (std::optional<Field> field = find(key)) return *field;
    location_.fail(fmt::format("'{}' is missing", key));
  }

  // These are empty where the key is absent.
  std::vector<Field> items(std::string_view key) const {
    const std::optional<Field> field = find(key);
    return field ? field->items() : std::vector<Field>();
  }
  std::vector<Field> all_items(std::string_view key) const {
    const std::optional<Field> field = find(key);
    return field ? field->all_items() : std::vector<Field>();
  }
  std::vector<Entry> entries(std::string_view key) const {
    const std::optional<Field> field = find(key);
    return field ? field->table().entries() : std::vector<Entry>();
  }

 private:
  Location location_;
  std::vector<Entry> entries_;
};

inline Table Field::table(Overlap overlap) const {
  if (!is_table()) location_.fail("expected a table");
  const Table own(*node_->as_table(), location_);
  const bool merges = overridden_ && overridden_->is_table();
  return merges ? own.over(overridden_->table(overlap), overlap) : own;
}

}  // namespace kjit::spec
