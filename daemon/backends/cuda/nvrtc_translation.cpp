#include "daemon/backends/cuda/nvrtc_translation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "cxx/lexer.hpp"
#include "cxx/outline.hpp"

namespace kjit::backends::cuda {
namespace {

using cxx::Token;

// Whether it is `const float name = ...`, where the value has only numbers and such `constants`.
bool is_constant_float(const cxx::Declaration& declaration,
                       const std::set<std::string_view>& constants) {
  cxx::Tokens head = declaration.head;
  if (declaration.kind != cxx::Declaration::Kind::variable || head.empty()) return false;
  if (head[0] == "static") head = head.subspan(1);
  return head.size() == 3 && head[0] == "const" && (head[1] == "float" || head[1] == "double") &&
         declaration.tokens.size() > declaration.head.size() + 1 &&
         std::ranges::all_of(declaration.tokens.subspan(declaration.head.size()),
                             [&](const Token& token) {
                               return !token.is_identifier() || constants.contains(token.text) ||
                                      cxx::looks_like_macro(token.text);
                             });
}

// The attribute that `tokens` start with, if any. A macro counts if a name follows it.
std::string_view leading_attribute(cxx::Tokens tokens) {
  if (tokens.size() < 2) return {};
  const bool is_keyword = is_one_of(tokens[0], {"__attribute__", "__align__"});
  if (!is_keyword && !cxx::looks_like_macro(tokens[0].text)) return {};
  const std::size_t past = tokens[1] == "(" ? past_group(tokens, 1) : 1;
  const bool counts = past < tokens.size() && (is_keyword || tokens[past].is_identifier());
  return counts ? text_of(tokens.first(past)) : "";
}

}  // namespace

std::string with_leading_attributes(std::string text) {
  if (!contains(text, "struct") && !contains(text, "union")) return text;
  const std::vector<Token> tokens = cxx::lex(text);
  std::string blanked = text;
  std::map<std::size_t, std::string, std::greater<>> insertions;
  std::vector<const Token*>
      open;  // for each open brace, the `struct` or `union` that it belongs to
  const Token* keyword = nullptr;
  for (auto token = tokens.begin(); token != tokens.end(); ++token) {
    if (*token == "struct" || *token == "union") keyword = &*token;
    const bool ends_parameters = *token == "{" && token != tokens.begin() &&
                                 (token[-1] == ")" || token[-1] == "const") && keyword != nullptr &&
                                 keyword[1].text.substr(0, 2) != "__" && keyword[1] != "alignas";
    if (*token == ";" || *token == "=" || ends_parameters) keyword = nullptr;
    if (*token == "{") open.push_back(std::exchange(keyword, nullptr));
    if (*token != "}" || open.empty()) continue;
    const Token* owner = open.back();
    open.pop_back();
    const std::string_view attribute =
        owner == nullptr ? "" : leading_attribute({token + 1, tokens.end()});
    if (attribute.empty() || contains(attribute, "\n")) continue;
    blanked.replace(attribute.data() - text.data(), attribute.size(), attribute.size(), ' ');
    insertions[owner->text.end() - text.data()] = fmt::format(" {}", attribute);
  }
  for (const auto& [at, attribute] : insertions) blanked.insert(at, attribute);
  return blanked;
}

std::string with_nvcc_macros(std::string text) {
  // A copy of CCCL in the user's folders must go on seeing NVRTC.
  if ((!contains(text, "__GNU") && !contains(text, "__NVCC__") && !contains(text, "_INT128__")) ||
      contains(text, "_CCCL_") || contains(text, "_LIBCUDACXX_") || contains(text, "NV_TARGET"))
    return text;
  std::string translated = text;
  for (const Token& token : cxx::lex_through_directives(text)) {
    for (const char* macro : {"__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__", "__GNUG__",
                              "__NVCC__", "__SIZEOF_INT128__"}) {
      if (token == macro)
        translated.replace(token.text.data() - text.data(), token.text.size(), lowercase(macro));
    }
  }
  return translated;
}

std::string with_constexpr_floats(std::string text) {
  if (!contains(text, "\nconst float") && !contains(text, "\nconst double") &&
      !text.starts_with("const ") && !contains(text, "static const float") &&
      !contains(text, "static const double"))
    return text;
  const cxx::Outline outline(text);
  std::set<std::string_view> constants{"float", "double"};
  std::string translated;
  const char* copied = text.data();
  for (const cxx::Declaration& declaration : outline.declarations()) {
    if (!is_constant_float(declaration, constants)) continue;
    constants.insert(declaration.head.back().text);
    const char* after_const = declaration.head[declaration.head.size() - 3].text.end();
    translated.append(copied, after_const).append("expr");
    copied = after_const;
  }
  return translated.append(text, copied - text.data());
}

std::string with_real_tensor_maps(std::string text) {
  if (!contains(text, "using TmaDescriptor")) return text;
  return replace_all(text, "TmaDescriptor = struct alignas(64)",
                     "TmaDescriptor = struct alignas(__CUDACC_VER_MAJOR__ >= 13 ? 128 : 64)");
}

std::string without_host_in_macros(std::string text) {
  if (!contains(text, "HOST_DEVICE __host__ __device__")) return text;
  return replace_all(text, "HOST_DEVICE __host__ __device__", "HOST_DEVICE __device__");
}

std::string with_ignored_layouts_as_errors(std::string_view log) {
  std::string changed(log);
  constexpr std::string_view advice =
      "error: NVRTC would ignore this attribute, which changes a layout: ";
  for (const char* warning : {"warning #1835-D: ", "warning #1866-D: "})
    changed = replace_all(changed, warning, advice);
  for (const char* name : {"packed", "aligned", "vector_size", "mode", "no_unique_address"}) {
    for (const char* form : {"", "gnu::"}) {
      for (const char* edge : {"", "__"}) {
        const std::string attribute = fmt::format(R"("{}{}{}{}")", form, edge, name, edge);
        changed =
            replace_all(changed, fmt::format("warning #1097-D: unknown attribute {}", attribute),
                        fmt::format("{}{}", advice, attribute));
      }
    }
  }
  return changed;
}

}  // namespace kjit::backends::cuda
