#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "kjit/buffer_types.hpp"

namespace kjit::sweep {

// The result of a cast such as i32(n): a kernel argument's bytes.
struct Scalar {
  std::string bytes;
  bool operator==(const Scalar&) const = default;
};

// A buffer by name, and an offset into it in elements.
struct Pointer {
  std::string buffer;
  std::int64_t offset = 0;
  bool operator==(const Pointer&) const = default;
};

struct Value;
using List = std::vector<Value>;
using Null = std::monostate;

// What an expression gives. The accessors throw, naming what they found instead.
struct Value {
  std::variant<Null, bool, std::int64_t, double, std::string, List, Scalar, Pointer> held{};

  template <class T>
  const T* get_if() const {
    return std::get_if<T>(&held);
  }

  bool is_whole() const { return get_if<bool>() != nullptr || get_if<std::int64_t>() != nullptr; }
  bool is_number() const { return is_whole() || get_if<double>() != nullptr; }

  bool truth() const;
  std::int64_t integer() const;  // a float passes if it is whole
  double number() const;
  const List& list() const;

  // As C++ spells it, for templates, macros and reports.
  std::string text() const;

  bool operator==(const Value& other) const;
};

// A parameter or a dimension, with its value.
struct Setting {
  std::string name;
  Value value;
  bool operator==(const Setting&) const = default;
};
using Settings = std::vector<Setting>;

// "ROWS=2 VEC=4"
std::string describe(const Settings& settings);

// Takes the usual other names too, such as "half" and "FP16".
std::optional<ElementType> parse_element_type(std::string_view name);
std::vector<std::string> element_type_names();

// One element of `type`. Throws where an integer type cannot hold the value.
std::string encode_element(ElementType type, const Value& value);

// For a mistake in a value. Whoever knows where it is in the file adds that.
[[noreturn]] void reject(const std::string& complaint);

}  // namespace kjit::sweep
