#include "client/capture/members.hpp"

#include <algorithm>
#include <charconv>
#include <map>

#include "base/declarations.hpp"
#include "base/text.hpp"
#include "client/capture/kernel_name.hpp"
#include "client/expr/elements.hpp"
#include "client/plan/parameter_types.hpp"

namespace kjit::capture {
namespace {

// The value of each of the kernel's template parameters.
using Instantiation = std::map<std::string, std::string>;

std::string unqualified(const std::string& name) {
  const std::string outer = name.substr(0, name.find('<'));
  return outer.substr(outer.rfind(':') + 1);
}

// An array of float4 or half2 is an array of their elements.
std::optional<ElementType> element_type(const std::string& pointee) {
  const std::optional<ElementType> type = sweep::parse_cxx_type(pointee);
  if (type || !(pointee.ends_with('2') || pointee.ends_with('4'))) return type;
  return sweep::parse_cxx_type(pointee.substr(0, pointee.size() - 1));
}

std::optional<Member> member_for(const Parameter& declared, const Instantiation& instantiation) {
  const std::string& type =
      instantiation.contains(declared.type) ? instantiation.at(declared.type) : declared.type;
  if (declared.pointers > 0) {
    return Member{.name = declared.name,
                  .type = declared.pointers == 1 ? element_type(type) : ElementType::u64,
                  .is_pointer = true};
  }
  const std::optional<ElementType> number = sweep::parse_cxx_type(type);
  return number ? std::optional(Member{.name = declared.name, .type = number}) : std::nullopt;
}

std::size_t bytes_of(const Member& member) {
  return member.is_pointer ? sizeof(void*) : size_of(member.type.value());
}

// The statements between the braces of `struct name`.
std::vector<Tokens> body_of(Tokens source, const std::string& name) {
  std::vector<Tokens> statements;
  auto at = source.begin();
  while (source.end() - at > 2 && !(at[0] == "struct" && at[1] == name && at[2] == "{")) ++at;
  if (source.end() - at <= 2) return {};
  for (auto start = at += 3; at != source.end() && *at != "}"; ++at) {
    if (*at == ";") statements.emplace_back(std::exchange(start, at + 1), at);
  }
  return statements;
}

// Adds what a statement such as `const float *a, *b[2]` declares. Returns false for anything but
// numbers, pointers and arrays of them.
bool add_members(Tokens statement, const Instantiation& instantiation,
                 std::vector<Member>& members) {
  const std::string list = concat("(", spell(statement), ")");
  const std::vector<Token> tokens = lex(list);
  Tokens rest = tokens;
  std::string type;
  for (const Tokens item : take_items(rest)) {
    const auto bracket = std::ranges::find(item, "[", &Token::text);
    const std::string declarator = concat("(", type, " ", spell({item.begin(), bracket}), ")");
    const std::vector<Token> words = lex(declarator);
    Tokens unread = words;
    const std::vector<Parameter> declared = take_parameters(unread);
    std::optional<Member> member =
        declared.size() == 1 ? member_for(declared[0], instantiation) : std::nullopt;
    if (!member) return false;
    type = declared[0].type;
    if (bracket == item.end()) {
      members.push_back(*member);
      continue;
    }
    std::size_t count = 0;
    if (item.end() - bracket == 3)
      std::from_chars(bracket[1].text.begin(), bracket[1].text.end(), count);
    if (count == 0 || count > UINT16_MAX) return false;
    for (std::size_t i = 0; i < count; ++i) members.emplace_back(*member).name += concat("_", i);
  }
  return true;
}

// Empty unless the source's definition is plain, and has the argument's size.
std::vector<Member> declared_struct(Tokens source, const std::string& type,
                                    const Instantiation& instantiation, std::size_t bytes) {
  std::vector<Member> members;
  for (const Tokens statement : body_of(source, unqualified(type))) {
    if (!add_members(statement, instantiation, members)) return {};
  }
  const auto round_up = [](std::size_t size, std::size_t unit) {
    return (size + unit - 1) / unit * unit;
  };
  std::size_t end = 0;
  std::size_t alignment = 1;
  for (Member& member : members) {
    member.position = round_up(end, bytes_of(member));
    end = member.position + bytes_of(member);
    alignment = std::max(alignment, bytes_of(member));
  }
  return round_up(end, alignment) == bytes ? members : std::vector<Member>();
}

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
  const std::vector<Parameter> mangled = sweep::parameters_of(symbol, {});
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
  Instantiation instantiation;
  for (std::size_t i = 0; i < std::min(values.size(), signature.templates.size()); ++i)
    instantiation[signature.templates[i].name] = values[i];

  const std::size_t count = launch.arguments.size();
  std::vector<Parameter> parameters = sweep::parameters_of(launch.symbol, {signature});
  if (parameters.size() != count) parameters.assign(count, {});
  const std::vector<Token> tokens = lex(source);
  std::vector<TypedArgument> all;
  for (std::size_t i = 0; i < count; ++i) {
    const LaunchPlan::Argument& argument = launch.arguments[i];
    Parameter& declared = parameters[i];
    if (signature.arguments.size() == count) declared.name = signature.arguments[i].name;
    const std::optional<Member> single = member_for(declared, instantiation);
    TypedArgument typed{.is_struct = !single};
    if (!single)
      typed.members = declared_struct(tokens, declared.type, instantiation, argument.bytes.size());
    if (single && bytes_of(*single) == argument.bytes.size()) typed.members = {*single};
    all.push_back(attach_references(argument, typed.members) ? typed
                                                             : as_words(argument, declared));
  }
  return all;
}

}  // namespace kjit::capture
