#include "client/sweep/value.hpp"

#include <fmt/core.h>

#include <cmath>
#include <map>

#include "base/text.hpp"
#include "kjit/error.hpp"
#include "kjit/numbers.hpp"

namespace kjit::sweep {
namespace {

[[noreturn]] void reject_kind(std::string_view wanted, const Value& found) {
  constexpr std::size_t most_shown = 200;
  std::string text =
      found.get_if<std::string>() != nullptr ? "'" + found.text() + "'" : found.text();
  if (text.size() > most_shown) text.replace(most_shown, std::string::npos, "...");
  reject(concat("expected ", wanted, ", not ",
                found.get_if<Pointer>() != nullptr ? "the buffer " : "", text));
}

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

void reject(const std::string& complaint) { throw Error(ErrorCode::invalid_argument, complaint); }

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
    return concat("[", join(*items, ", ", [](const Value& item) { return item.text(); }), "]");
  }
  return get_if<Scalar>() != nullptr ? "a cast" : "null";
}

bool Value::operator==(const Value& other) const {
  if (is_whole() && other.is_whole()) return integer() == other.integer();
  if (is_number() && other.is_number()) return number() == other.number();
  return held == other.held;
}

std::string describe(const Settings& settings) {
  return join(settings, " ", [](const Setting& setting) {
    return concat(setting.name, "=", setting.value.text());
  });
}

std::vector<std::string> element_type_names() {
  std::vector<std::string> names;
  for (int type = 0; type <= static_cast<int>(ElementType::u64); ++type) {
    names.emplace_back(to_string(static_cast<ElementType>(type)));
  }
  return names;
}

std::optional<ElementType> parse_element_type(std::string_view name) {
  static const std::map<std::string, std::string> others{{"double", "f64"},
                                                         {"float", "f32"},
                                                         {"half", "f16"},
                                                         {"__half", "f16"},
                                                         {"bfloat16", "bf16"},
                                                         {"__nv_bfloat16", "bf16"},
                                                         {"nv_bfloat16", "bf16"},
                                                         {"e4m3", "f8e4m3"},
                                                         {"__nv_fp8_e4m3", "f8e4m3"},
                                                         {"e5m2", "f8e5m2"},
                                                         {"__nv_fp8_e5m2", "f8e5m2"},
                                                         {"int", "i32"},
                                                         {"unsigned", "u32"},
                                                         {"uint", "u32"}};
  std::string spelled = lowercase(trim(name));
  if (const auto other = others.find(spelled); other != others.end()) spelled = other->second;
  if (spelled.ends_with("_t")) spelled.resize(spelled.size() - 2);
  for (const auto& [from, to] :
       {std::pair("float", "f"), {"fp", "f"}, {"uint", "u"}, {"int", "i"}, {"_", ""}}) {
    spelled = replace_all(spelled, from, to);
  }
  for (int type = 0; type <= static_cast<int>(ElementType::u64); ++type) {
    if (spelled == to_string(static_cast<ElementType>(type))) return static_cast<ElementType>(type);
  }
  return std::nullopt;
}

std::string encode_element(ElementType type, const Value& value) {
  switch (type) {
    case ElementType::f64:
      return bytes_of(value.number());
    case ElementType::f32:
      return bytes_of(static_cast<float>(value.number()));
    case ElementType::f16:
      return bytes_of(f16(value.number()));
    case ElementType::bf16:
      return bytes_of(bf16(value.number()));
    case ElementType::f8e4m3:
      return bytes_of(f8e4m3(value.number()));
    case ElementType::f8e5m2:
      return bytes_of(f8e5m2(value.number()));
    case ElementType::f8e4m3fnuz:
      return bytes_of(f8e4m3fnuz(value.number()));
    default:
      break;
  }
  const std::int64_t whole = value.integer();
  const bool is_signed = type < ElementType::u8;
  const std::int64_t beyond =
      whole >> std::min<std::size_t>(8 * size_of(type) - (is_signed ? 1 : 0), 63);
  if (beyond != 0 && (!is_signed || beyond != -1))
    reject(concat(whole, " does not fit in ", to_string(type)));
  return bytes_of(whole).substr(0, size_of(type));
}

}  // namespace kjit::sweep
