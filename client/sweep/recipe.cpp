#include "client/sweep/recipe.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace kjit::sweep {
namespace {

// Lengths go in front, so that no text can pass for the boundary between two others.
std::string framed(std::string_view text) { return concat(text.size(), ":", text); }

std::string describe(const std::vector<NamedValue>& values) {
  return join(values, ",",
              [](const NamedValue& value) { return framed(value.name) + framed(value.value); });
}

std::string describe(const Dim3& size) { return concat(size.x, "x", size.y, "x", size.z); }

std::string describe(const ArgumentRecipe& argument) {
  std::string text = framed(argument.layout.bytes);
  for (std::size_t i = 0; i < argument.buffers.size(); ++i) {
    const Argument::Reference& reference = argument.layout.references[i];
    text += concat("@", reference.position, "=", argument.buffers[i], "+", reference.offset);
    if (const auto& map = reference.tensor_map) {
      text +=
          concat("[", join(map->shape, ","), ";", join(map->box, ","), ";", join(map->strides, ","),
                 ";", map->swizzle_bytes, ";", map->l2_promotion_bytes, "]");
    }
  }
  return text;
}

}  // namespace

std::string describe_program(const Code& code) {
  return concat(to_string(code.backend), framed(code.source), framed(code.library),
                join(code.flags, "", framed), ";", join(code.include_dirs, "", framed), ";");
}

std::string describe(const Code& code) {
  return describe_program(code) + framed(code.variant.entry) + describe(code.variant.defines);
}

std::string describe(const BufferRecipe& buffer) {
  const auto& [name, type, count, role, fill, seed, rotate] = buffer.spec;
  return fmt::format("{}:{}[{}],{},{}({},{}),{},{},{};", name, to_string(type), count,
                     to_string(role), to_string(fill.kind), fill.first, fill.second, seed, rotate,
                     framed(buffer.file));
}

std::string describe_launch(const StepRecipe& step) {
  const auto& [grid, block, shared_bytes, cluster] = step.geometry;
  return concat("<", describe(grid), ",", describe(block), ",", shared_bytes, ",",
                describe(cluster), ">(",
                join(step.arguments, ",", [](const auto& argument) { return describe(argument); }),
                ")", describe(step.symbols), ";");
}

std::string describe(const Steps& steps) {
  return join(steps, "",
              [](const StepRecipe& step) { return describe(step.code) + describe_launch(step); });
}

std::vector<std::string> buffers_of(const Steps& steps) {
  std::vector<std::string> names;
  for (const StepRecipe& step : steps) {
    for (const ArgumentRecipe& argument : step.arguments)
      names.insert(names.end(), argument.buffers.begin(), argument.buffers.end());
    for (const NamedValue& symbol : step.symbols) names.push_back(symbol.value);
  }
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

std::string describe_reference(const Configuration& configuration) {
  std::string text = describe(configuration.reference);
  for (const std::string& name : buffers_of(configuration.reference))
    text += describe(configuration.buffers.at(name));
  for (const auto& [name, expected] : configuration.expected) {
    if (!expected.file.empty())
      text += describe(configuration.buffers.at(name)) + framed(expected.file);
  }
  return text;
}

}  // namespace kjit::sweep
