#include "cxx/struct_layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

namespace kjit::cxx {
namespace {

constexpr int max_struct_nesting = 8;
constexpr std::size_t max_argument_bytes = 32 << 10;

std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

// An empty struct takes one byte.
void append(Layout& whole, const Layout& part, const std::string& name) {
  const std::size_t start = round_up(whole.bytes, part.alignment);
  for (Layout::Field field : part.fields) {
    field.position += start;
    field.name = field.name.empty() ? name : fmt::format("{}_{}", name, field.name);
    whole.fields.push_back(std::move(field));
  }
  whole.bytes = start + std::max<std::size_t>(part.bytes, 1);
  whole.alignment = std::max(whole.alignment, part.alignment);
  whole.is_conditional |= part.is_conditional;
}

// Of `[4]`. Gives 0 for anything but one plain number.
std::size_t array_length(Tokens brackets) {
  std::size_t length = 0;
  if (brackets.size() == 3)
    std::from_chars(brackets[1].text.begin(), brackets[1].text.end(), length);
  return length;
}

bool has_conditional_field(const Declaration& definition) {
  const std::vector<Token> tokens =
      lex({definition.tokens.front().text.begin(), definition.tokens.back().text.end()});
  auto token = tokens.begin();
  int open = 0;
  for (const Declaration& member : definition.members) {
    if (member.tokens.empty() || is_detachable(member)) continue;
    for (; token != tokens.end() && token->text.begin() < member.tokens.back().text.begin();
         ++token) {
      if (token->kind != Token::Kind::directive) continue;
      const bool splits_the_field = token->text.begin() > member.tokens.front().text.begin();
      if (splits_the_field) return true;
      open += conditional_depth_change(*token);
    }
    if (open != 0) return true;
  }
  return false;
}

class LayoutReader {
 public:
  LayoutReader(const std::vector<Declaration>& declarations, KnownTypes known)
      : known_(std::move(known)) {
    descend(declarations, [&](const Declaration& one) {
      if (one.class_head.empty()) return false;
      for (const std::string_view name : one.names) structs_.try_emplace(name, &one);
      return true;
    });
  }

  std::optional<Layout> read(const Parameter& declared, int depth) {
    const auto alias = known_.aliases.find(declared.type);
    const std::string type = alias == known_.aliases.end() ? declared.type : alias->second;
    const std::size_t bytes = declared.pointers > 0 ? sizeof(void*) : known_.bytes_of_number(type);
    if (bytes > 0)
      return Layout{{{type, declared.pointers, bytes, declared.is_const}}, bytes, bytes};
    if (std::optional<Layout> vector = read_vector(type)) return vector;
    const auto found = structs_.find(unqualified(type));
    if (found == structs_.end() || depth == max_struct_nesting) return std::nullopt;
    const auto [layout, is_new] = layouts_.try_emplace(found->second);
    if (is_new) layout->second = read_struct(*found->second, depth + 1);
    return layout->second;
  }

 private:
  // Such as float2 or dim3. Those of three lanes are aligned as one lane is.
  std::optional<Layout> read_vector(const std::string& type) const {
    const auto lanes = static_cast<std::size_t>(type.empty() ? 0 : type.back() - '0');
    if (lanes < 2 || lanes > 4) return std::nullopt;
    const std::string lane = type == "dim3" ? "unsigned" : type.substr(0, type.size() - 1);
    const std::size_t bytes = known_.bytes_of_number(lane);
    if (bytes == 0) return std::nullopt;
    Layout vector{.is_struct = true};
    for (std::size_t i = 0; i < lanes; ++i)
      append(vector, {{{lane, 0, bytes}}, bytes, bytes}, std::string(1, "xyzw"[i]));
    if (lanes != 3) vector.alignment = std::min<std::size_t>(vector.bytes, 16);
    return vector;
  }

  std::optional<Layout> read_struct(const Declaration& definition, int depth) {
    const Tokens head = definition.class_head;
    const bool has_attribute = has(head, "(");
    if (head[0] == "union" || has_attribute || has(definition.tokens, "virtual"))
      return std::nullopt;
    std::optional<Layout> whole = Layout{.is_struct = true};
    if (Tokens bases = head.subspan(before(head, {":"}).size()); !bases.empty()) {
      while (!bases.empty() && is_one_of(bases[0], {":", "public", "protected", "private"}))
        bases = bases.subspan(1);
      if (split_items(bases).size() != 1) return std::nullopt;
      whole = read({spell(bases)}, depth);
    }
    for (const Declaration& member : definition.members) {
      const Tokens statement = before(member.tokens, {";"});
      if (statement.size() > 3 && statement[0] == "using")
        known_.aliases[std::string(statement[1].text)] = spell(statement.subspan(3));
      if (is_detachable(member)) continue;
      if (!whole || !add_fields(statement, depth, *whole)) return std::nullopt;
    }
    if (!whole) return std::nullopt;
    whole->bytes = round_up(whole->bytes, whole->alignment);
    whole->is_conditional |= has_conditional_field(definition);
    return whole;
  }

  // Such as `const float *a, *b[2]`.
  bool add_fields(Tokens statement, int depth, Layout& whole) {
    std::string type;
    for (const Tokens item : split_items(statement)) {
      const Tokens declarator = before(item, {"="});
      const Tokens named = before(declarator, {"["});
      const Parameter declared = read_parameter(lex(fmt::format("{} {}", type, spell(named))));
      type = (declared.is_const ? "const " : "") + declared.type;
      const std::optional<Layout> part = read(declared, depth);
      const bool is_array = named.size() < declarator.size();
      const std::size_t count = is_array ? array_length(declarator.subspan(named.size())) : 1;
      if (!part || count == 0 || declared.name.empty()) return false;
      for (std::size_t i = 0; i < count; ++i) {
        append(whole, *part, is_array ? fmt::format("{}_{}", declared.name, i) : declared.name);
        if (whole.bytes > max_argument_bytes) return false;
      }
    }
    return true;
  }

  KnownTypes known_;
  std::map<std::string_view, const Declaration*> structs_;
  std::map<const Declaration*, std::optional<Layout>> layouts_;  // nothing while one is being read
};

}  // namespace

std::optional<Layout> layout_of(const Parameter& declared,
                                const std::vector<Declaration>& declarations, KnownTypes known) {
  return LayoutReader(declarations, std::move(known)).read(declared, 0);
}

std::vector<Layout::Field> fields_with_padding(const Layout& layout) {
  std::vector<Layout::Field> fields;
  std::size_t end = 0;
  std::size_t alignment = 1;
  const auto pad_to = [&](std::size_t position, std::size_t unit) {
    for (; round_up(end, unit) < position; ++end)
      fields.push_back({.type = "unsigned char", .position = end});
  };
  for (const Layout::Field& field : layout.fields) {
    pad_to(field.position, field.bytes);
    fields.push_back(field);
    end = field.position + field.bytes;
    alignment = std::max(alignment, field.bytes);
  }
  pad_to(layout.bytes, alignment);
  return fields;
}

}  // namespace kjit::cxx
