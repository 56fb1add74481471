#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "kjit/buffer_types.hpp"

namespace kjit::spec {

// The result of a cast such as i32(n): a kernel argument's bytes.
struct Scalar {
  std::string bytes;
  ElementType type = ElementType::u8;
  bool operator==(const Scalar& other) const { return bytes == other.bytes; }
};

// A buffer by name, and an offset into it in elements.
struct Pointer {
  std::string buffer;
  std::int64_t offset = 0;
  bool operator==(const Pointer& other) const {
    return buffer == other.buffer && offset == other.offset;
  }
};

struct Value;
using List = std::vector<Value>;
using Null = std::monostate;

// The value of an expression. Parameters and dimensions hold a bool, a number or a string. An
// accessor for the wrong kind throws an error that names the actual value.
struct Value {
  std::variant<Null, bool, std::int64_t, double, std::string, List, Scalar, Pointer> held{};

  template <class T>
  const T* get_if() const {
    return std::get_if<T>(&held);
  }

  bool is_whole() const { return get_if<bool>() != nullptr || get_if<std::int64_t>() != nullptr; }
  bool is_number() const { return is_whole() || get_if<double>() != nullptr; }

  bool truth() const;
  std::int64_t integer() const;  // accepts a float if it is a whole number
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
  bool operator==(const Setting& other) const { return name == other.name && value == other.value; }
};
using Settings = std::vector<Setting>;

// Returns null if there is no such name.
const Value* find_value(const Settings& settings, const std::string& name);

// For people to read: "ROWS=2 VEC=4". Stored keys do not depend on this wording.
std::string describe(const Settings& settings);

}  // namespace kjit::spec
