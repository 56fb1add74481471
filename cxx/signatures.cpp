#include "cxx/signatures.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "cxx/outline.hpp"

namespace kjit::cxx {
namespace {

constexpr int max_hidden_braces = 16;

using KernelsByPosition = std::map<const char*, Signature>;

void add_kernels(Tokens code, const std::string& outer, int nesting, KernelsByPosition& kernels) {
  for (const Declaration& declaration : read_declarations(code)) {
    const Tokens body = declaration.tokens.subspan(declaration.head.size());
    const bool is_kernel = has(declaration.head, "__global__") && !body.empty() && body[0] == "{";
    // No function or class holds a kernel, so a macro or an #if must have hidden a brace.
    const bool holds_kernels = nesting < max_hidden_braces && has(body, "__global__");
    if (!is_kernel && !holds_kernels) continue;
    std::string scope = outer;
    for (const Tokens name : declaration.namespaces) scope += spell(name) + "::";
    if (Signature kernel = signature_of(declaration); is_kernel && !kernel.name.empty()) {
      kernel.name.insert(0, scope);
      kernels.try_emplace(declaration.head.back().text.data(), std::move(kernel));
    }
    if (holds_kernels) add_kernels(body.subspan(1), scope, nesting + 1, kernels);
  }
}

}  // namespace

Parameter read_parameter(Tokens tokens) {
  Parameter parameter;
  const Tokens declared = before(tokens, {"="});
  if (declared.size() < tokens.size())
    parameter.fallback = spell(tokens.subspan(declared.size() + 1));
  for (auto at = declared.begin(); declared.end() - at > 2; ++at) {
    if (at[0] == "(" && at[1] == "*")
      return {"function", at[2].is_identifier() ? std::string(at[2].text) : "", parameter.fallback,
              1};
  }
  std::vector<Token> words;
  for (const Token& token : before(declared, {"["})) {
    parameter.is_const |= token == "const" && parameter.pointers == 0;
    parameter.pointers += static_cast<int>(token == "*");
    if (!is_one_of(token, {"*", "const", "volatile", "struct", "restrict", "__restrict",
                           "__restrict__", "__grid_constant__"}))
      words.push_back(token);
  }
  parameter.pointers += static_cast<int>(has(declared, "["));
  if (words.size() > 1 && words.back().is_identifier() && words.end()[-2] != "::" &&
      !is_one_of(words.back(), {"int", "long", "short", "char"})) {
    parameter.name = words.back().text;
    words.pop_back();
  }
  parameter.type = spell(words) == "class" ? "typename" : spell(words);
  return parameter;
}

std::vector<Parameter> read_parameters(Tokens tokens) {
  std::vector<Parameter> parameters;
  for (const Tokens item : take_items(tokens)) {
    if (spell(item) != "void") parameters.push_back(read_parameter(item));
  }
  return parameters;
}

// The parameters are in the last parentheses, since macros with arguments may come before the name.
Signature signature_of(const Declaration& function) {
  Signature signature;
  const Tokens head = function.full_head;
  for (std::size_t i = 1; i < head.size();) {
    const Token& word = head[i - 1];
    const Tokens rest = head.subspan(i);
    if (!signature.name.empty() && is_one_of(word, {":", "->", "requires"})) break;
    if (rest[0] == "<" && word == "template") {
      signature.templates = read_parameters(rest);
      i = past_angles(head, i);
      continue;
    }
    if (rest[0] == "(" && word == "__launch_bounds__") {
      if (rest.size() > 2 && is_one_of(rest[2], {",", ")"})) signature.launch_bound = rest[1].text;
    } else if (rest[0] == "(" && !is_attribute(word)) {
      signature.name = word.is_identifier() ? word.text : "";
      signature.arguments = read_parameters(rest);
    }
    i = past_group(head, i);
  }
  return signature;
}

std::vector<Signature> find_kernels(std::string_view source) {
  KernelsByPosition found;
  for (const Code& code : readings_of(source)) add_kernels(code.tokens, "", 0, found);
  std::vector<Signature> kernels;
  kernels.reserve(found.size());
  for (auto& [position, kernel] : found) kernels.push_back(std::move(kernel));
  return kernels;
}

}  // namespace kjit::cxx
