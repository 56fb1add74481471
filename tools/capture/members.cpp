#include "tools/capture/members.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "cxx/declarations.hpp"
#include "spec/plan/parameter_types.hpp"
#include "tools/capture/kernel_name.hpp"
#include "tools/capture/layout.hpp"

namespace kjit::capture {
namespace {

// Returns false if a reference falls where no member could hold it.
bool attach_references(const LaunchPlan::Argument& argument, std::vector<Member>& members) {
  for (std::size_t i = 0; i < argument.references.size(); ++i) {
    const auto holder =
        std::ranges::find(members, argument.references[i].position, &Member::position);
    if (holder == members.end() || bytes_of(*holder) != sizeof(void*) ||
        argument.references[i].tensor_map)
      return false;
    if (!holder->is_pointer) holder->type.reset();
    holder->is_pointer = true;
    holder->reference = i;
  }
  return !members.empty();
}

TypedArgument as_words(const LaunchPlan::Argument& argument, const Parameter& declared) {
  const std::size_t bytes = argument.bytes.size();
  // PyTorch's accessors name their element type first.
  const std::size_t accessor = declared.type.find("TensorAccessor<");
  const std::optional<ElementType> pointee =
      accessor == std::string::npos
          ? std::nullopt
          : element_type(split(declared.type.substr(accessor + 15), ',').at(0));
  TypedArgument typed;
  std::size_t next = 0;
  for (std::size_t at = 0; at < bytes;) {
    if (next < argument.references.size() && argument.references[next].position == at) {
      typed.members.push_back({at, declared.name, pointee, next, true});
      at += argument.references[next++].tensor_map ? tensor_map_bytes : sizeof(void*);
    } else {
      const ElementType word = bytes == 8       ? ElementType::i64
                               : bytes % 4 == 0 ? ElementType::i32
                                                : ElementType::u8;
      typed.members.push_back({.position = at, .type = word});
      at += size_of(word);
    }
  }
  typed.is_struct = typed.members.size() > 1;
  return typed;
}

}  // namespace

std::optional<Signature> find_signature(std::string_view source, const std::string& symbol) {
  const KernelName name(symbol);
  const std::vector<Parameter> mangled = spec::parameters_of(symbol, {});
  const auto likeness = [&](const Signature& kernel) {
    return std::tuple(unqualified(kernel.name) == name.plain, kernel.name == name.qualified,
                      kernel.templates.size() == name.template_arguments.size(),
                      kernel.arguments.size() == mangled.size());
  };
  const std::vector<Signature> kernels = outline_source(source).kernels;
  const auto best = std::ranges::max_element(kernels, {}, likeness);
  if (best == kernels.end() || unqualified(best->name) != name.plain) return std::nullopt;
  return *best;
}

std::vector<TypedArgument> type_arguments(const RecordedLaunch& launch, std::string_view source) {
  const Signature signature = find_signature(source, launch.symbol).value_or(Signature());
  const std::vector<std::string> values = KernelName(launch.symbol).template_arguments;
  TypeNames instantiation;
  for (std::size_t i = 0; i < std::min(values.size(), signature.templates.size()); ++i)
    instantiation[signature.templates[i].name] = values[i];

  const std::size_t count = launch.arguments.size();
  std::vector<Parameter> parameters = spec::parameters_of(launch.symbol, {signature});
  if (parameters.size() != count) parameters.assign(count, {});
  const std::vector<Token> tokens = lex(source);
  std::vector<TypedArgument> all;
  for (std::size_t i = 0; i < count; ++i) {
    const LaunchPlan::Argument& argument = launch.arguments[i];
    Parameter& declared = parameters[i];
    if (signature.arguments.size() == count) declared.name = signature.arguments[i].name;
    const Layout layout = layout_of(declared, tokens, instantiation).value_or(Layout());
    TypedArgument typed{layout.is_struct, layout.members};
    // A struct's members go by their own names, unless it is a vector, or two arguments have its
    // type.
    const bool needs_prefix = element_type(declared.type).has_value() ||
                              std::ranges::count(parameters, declared.type, &Parameter::type) > 1;
    for (Member& member : typed.members) {
      if (!layout.is_struct) member.name = declared.name;
      if (layout.is_struct && needs_prefix && !member.name.empty() && !declared.name.empty())
        member.name = fmt::format("{}_{}", declared.name, member.name);
    }
    const bool fits =
        layout.bytes == argument.bytes.size() && attach_references(argument, typed.members);
    all.push_back(fits ? typed : as_words(argument, declared));
  }
  return all;
}

}  // namespace kjit::capture
