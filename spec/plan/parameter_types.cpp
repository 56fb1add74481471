#include "spec/plan/parameter_types.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/demangle.hpp"
#include "base/text.hpp"

namespace kjit::spec {
namespace {

std::optional<ElementType> type_of(const Parameter& parameter) {
  static const std::map<std::string, ElementType> floating{{"float", ElementType::f32},
                                                           {"double", ElementType::f64},
                                                           {"half", ElementType::f16},
                                                           {"__half", ElementType::f16},
                                                           {"__nv_bfloat16", ElementType::bf16}};
  static const std::set<std::string> integer{
      "bool",   "char",    "short",   "int",     "long",    "signed",   "unsigned", "size_t",
      "int8_t", "int16_t", "int32_t", "int64_t", "uint8_t", "uint16_t", "uint32_t", "uint64_t"};
  const auto is_integer = [](const std::string& word) { return integer.contains(word); };
  if (parameter.pointers > 0 ||
      std::ranges::all_of(split(replace_all(parameter.type, "std::", ""), ' '), is_integer))
    return ElementType::u64;
  const auto found = floating.find(parameter.type);
  return found == floating.end() ? std::nullopt : std::optional(found->second);
}

// A source that declares just the mangled function's parameters; empty if the name is not mangled.
std::string declaration_for(const std::string& lowered_name) {
  const std::string text = demangle(lowered_name);
  if (text == lowered_name) return "";
  int depth = 0;
  for (std::size_t at = text.size(); at-- > 0;) {
    depth += static_cast<int>(text[at] == ')') - static_cast<int>(text[at] == '(');
    if (depth == 0) return fmt::format("__global__ void k{} {{}}", text.substr(at));
  }
  return "";
}

}  // namespace

std::vector<Parameter> parameters_of(const std::string& lowered_name,
                                     const std::vector<Signature>& in_source) {
  std::vector<Signature> matches = outline_source(declaration_for(lowered_name)).kernels;
  std::ranges::copy_if(in_source, std::back_inserter(matches),
                       [&](const Signature& kernel) { return kernel.name == lowered_name; });
  if (matches.size() != 1) return {};  // there may be one in each branch of an #if
  return matches[0].arguments;
}

ParameterTypes types_of(const std::vector<Parameter>& parameters) {
  ParameterTypes types;
  std::ranges::transform(parameters, std::back_inserter(types), type_of);
  return types;
}

bool can_stand_for(ElementType given, ElementType expected) {
  return given == expected ||
         (!is_floating(given) && !is_floating(expected) && size_of(given) == size_of(expected));
}

bool can_point_to(ElementType declared, std::optional<ElementType> tensor) {
  return declared == ElementType::i8 || declared >= ElementType::u8 ||
         (tensor && can_stand_for(*tensor, declared));
}

}  // namespace kjit::spec
