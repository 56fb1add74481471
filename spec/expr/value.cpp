#include "kjit/spec/value.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/reject.hpp"
#include "base/text.hpp"

namespace kjit::spec {
namespace {

[[noreturn]] void reject_kind(std::string_view wanted, const Value& found) {
  constexpr std::size_t most_shown = 200;
  std::string text =
      found.get_if<std::string>() != nullptr ? "'" + found.text() + "'" : found.text();
  if (text.size() > most_shown) text.replace(most_shown, std::string::npos, "...");
  reject("expected {}, not {}{}", wanted, found.get_if<Pointer>() != nullptr ? "the buffer " : "",
         text);
}

}  // namespace

bool Value::truth() const {
  if (const auto* items = get_if<List>()) return !items->empty();
  if (const auto* words = get_if<std::string>()) return !words->empty();
  return get_if<Null>() == nullptr && number() != 0;
}

std::int64_t Value::integer() const {
  if (const auto* whole = get_if<std::int64_t>()) return *whole;
  if (!is_number() || std::trunc(number()) != number() || std::abs(number()) >= 0x1p63) {
    reject_kind("a whole number", *this);
  }
  return static_cast<std::int64_t>(number());
}

double Value::number() const {
  if (const auto* real = get_if<double>()) return *real;
  if (const auto* whole = get_if<std::int64_t>()) return static_cast<double>(*whole);
  if (const auto* flag = get_if<bool>()) return *flag ? 1 : 0;
  reject_kind("a number", *this);
}

const List& Value::list() const {
  if (const auto* items = get_if<List>()) return *items;
  reject_kind("a list", *this);
}

std::string Value::text() const {
  if (const auto* flag = get_if<bool>()) return *flag ? "true" : "false";
  if (const auto* whole = get_if<std::int64_t>()) return std::to_string(*whole);
  if (const auto* words = get_if<std::string>()) return *words;
  if (const auto* pointer = get_if<Pointer>()) return pointer->buffer;
  if (const auto* real = get_if<double>()) {
    const std::string digits = fmt::format("{}", *real);
    return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
  }
  if (const auto* items = get_if<List>()) {
    return fmt::format("[{}]", join(*items, ", ", [](const Value& item) { return item.text(); }));
  }
  return get_if<Scalar>() != nullptr ? "a cast" : "null";
}

bool Value::operator==(const Value& other) const {
  if (is_whole() && other.is_whole()) return integer() == other.integer();
  if (is_number() && other.is_number()) return number() == other.number();
  return held == other.held;
}

const Value* find_value(const Settings& settings, const std::string& name) {
  const auto found = std::ranges::find(settings, name, &Setting::name);
  return found == settings.end() ? nullptr : &found->value;
}

std::string describe(const Settings& settings) {
  return join(settings, " ", [](const Setting& setting) {
    return fmt::format("{}={}", setting.name, setting.value.text());
  });
}

}  // namespace kjit::spec
