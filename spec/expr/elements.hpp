#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kjit/buffer_types.hpp"
#include "kjit/spec/value.hpp"

namespace kjit::spec {

// Also accepts common aliases, such as "half" and "FP16".
std::optional<ElementType> parse_element_type(std::string_view name);
std::vector<std::string> element_type_names();

// For a type as C++ declares it, such as "unsigned long" or "at::Half".
std::optional<ElementType> parse_cxx_type(const std::string& declared);

// As a kernel spells it: "__half" for f16.
std::string cxx_name_of(ElementType type);

// The bytes of one element of `type`. Throws if an integer type cannot hold the value.
std::string encode_element(ElementType type, const Value& value);

// The values of an array of `type`. Integers beyond 2^53 are rounded.
std::vector<double> decode_elements(ElementType type, std::string_view bytes);

}  // namespace kjit::spec
