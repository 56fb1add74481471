#include "tools/capture/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "spec/expr/elements.hpp"

namespace kjit::capture {
namespace {

constexpr int max_nesting = 8;
constexpr std::size_t max_argument_bytes = 32 << 10;

std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

Layout single(const Member& member) { return {{member}, bytes_of(member), bytes_of(member)}; }

void append(Layout& whole, const Layout& part, const std::string& name) {
  const std::size_t start = round_up(whole.bytes, part.alignment);
  for (Member member : part.members) {
    member.position += start;
    member.name =
        fmt::format("{}{}{}", name, name.empty() || member.name.empty() ? "" : "_", member.name);
    whole.members.push_back(std::move(member));
  }
  whole.bytes = start + part.bytes;
  whole.alignment = std::max(whole.alignment, part.alignment);
}

// Such as float2 or dim3. Those of three lanes are aligned as one lane is.
std::optional<Layout> vector_layout(const std::string& type) {
  const auto lanes = static_cast<std::size_t>(type.empty() ? 0 : type.back() - '0');
  if (lanes < 2 || lanes > 4) return std::nullopt;
  const std::optional<ElementType> lane =
      type == "dim3" ? ElementType::u32 : spec::parse_cxx_type(type.substr(0, type.size() - 1));
  if (!lane) return std::nullopt;
  Layout vector{.is_struct = true};
  for (std::size_t i = 0; i < lanes; ++i)
    append(vector, single({.type = lane}), std::string(1, "xyzw"[i]));
  if (lanes != 3) vector.alignment = std::min<std::size_t>(vector.bytes, 16);
  return vector;
}

struct StructText {
  std::string base;
  std::vector<Tokens> statements;
};

// Of `struct name : base { ... }`, or of `typedef struct { ... } name`.
std::optional<StructText> find_struct(Tokens source, const std::string& name) {
  for (auto keyword = source.begin(); keyword != source.end(); ++keyword) {
    if (*keyword != "struct") continue;
    const auto open = std::find_if(keyword, source.end(),
                                   [](const Token& token) { return is_one_of(token, "{ ; ("); });
    const auto close = std::find(open, source.end(), "}");
    if (source.end() - close < 2 || *open != "{" || (keyword[1] != name && close[1] != name))
      continue;
    StructText text{std::find(keyword, open, ":") == open ? "" : std::string(open[-1].text), {}};
    for (auto start = open + 1, at = start; at != close; ++at) {
      if (*at == ";") text.statements.emplace_back(std::exchange(start, at + 1), at);
    }
    return text;
  }
  return std::nullopt;
}

class LayoutReader {
 public:
  LayoutReader(Tokens source, TypeNames names) : source_(source), names_(std::move(names)) {}

  std::optional<Layout> read(const Parameter& declared, int depth) {
    const std::string type =
        names_.contains(declared.type) ? names_.at(declared.type) : declared.type;
    if (declared.pointers > 0)
      return single({.type = declared.pointers == 1 ? element_type(type) : ElementType::u64,
                     .is_pointer = true});
    if (const std::optional<ElementType> number = spec::parse_cxx_type(type))
      return single({.type = number});
    if (std::optional<Layout> vector = vector_layout(type)) return vector;
    const std::optional<StructText> text = find_struct(source_, unqualified(type));
    if (!text || depth == max_nesting) return std::nullopt;

    std::optional<Layout> whole =
        text->base.empty() ? Layout{.is_struct = true} : read({text->base}, depth + 1);
    for (const Tokens statement : text->statements) {
      if (!whole || !add_statement(statement, depth, *whole)) return std::nullopt;
    }
    if (whole) whole->bytes = round_up(whole->bytes, whole->alignment);
    return whole;
  }

 private:
  // Such as `const float *a, *b[2]` or `using index_t = int64_t`.
  bool add_statement(Tokens statement, int depth, Layout& whole) {
    if (statement.empty() || statement[0] == "static") return true;
    if (statement.size() > 3 && statement[0] == "using") {
      names_[std::string(statement[1].text)] = spell(statement.subspan(3));
      return true;
    }
    const std::string list = fmt::format("({})", spell(statement));
    const std::vector<Token> tokens = lex(list);
    Tokens rest = tokens;
    std::string type;
    for (const Tokens item : take_items(rest)) {
      const auto bracket = std::ranges::find(item, "[", &Token::text);
      const std::string declarator = fmt::format("({} {})", type, spell({item.begin(), bracket}));
      const std::vector<Token> words = lex(declarator);
      Tokens unread = words;
      const std::vector<Parameter> declared = take_parameters(unread);
      const std::optional<Layout> part =
          declared.size() == 1 ? read(declared[0], depth + 1) : std::nullopt;
      if (!part) return false;
      type = declared[0].type;
      std::size_t count = bracket == item.end() ? 1 : 0;
      if (item.end() - bracket == 3)
        std::from_chars(bracket[1].text.begin(), bracket[1].text.end(), count);
      if (count == 0 || count > max_argument_bytes || count * part->bytes > max_argument_bytes)
        return false;
      for (std::size_t i = 0; i < count; ++i)
        append(
            whole, *part,
            bracket == item.end() ? declared[0].name : fmt::format("{}_{}", declared[0].name, i));
    }
    return true;
  }

  Tokens source_;
  TypeNames names_;
};

// A sweep file aligns each member to its own size, so it must be given any further padding.
void spell_out_padding(Layout& layout) {
  std::vector<Member> padded;
  std::size_t end = 0;
  std::size_t alignment = 1;
  const auto pad_to = [&](std::size_t position, std::size_t unit) {
    for (; round_up(end, unit) < position; ++end)
      padded.push_back({.position = end, .type = ElementType::u8});
  };
  for (const Member& member : layout.members) {
    pad_to(member.position, bytes_of(member));
    padded.push_back(member);
    end = member.position + bytes_of(member);
    alignment = std::max(alignment, bytes_of(member));
  }
  pad_to(layout.bytes, alignment);
  layout.members = std::move(padded);
}

}  // namespace

std::string unqualified(const std::string& name) {
  const std::string outer = name.substr(0, name.find('<'));
  return outer.substr(outer.rfind(':') + 1);
}

std::optional<ElementType> element_type(const std::string& pointee) {
  if (const std::optional<ElementType> type = spec::parse_cxx_type(pointee)) return type;
  const std::optional<Layout> vector = vector_layout(pointee);
  return vector ? vector->members[0].type : std::nullopt;
}

std::size_t bytes_of(const Member& member) {
  return member.is_pointer ? sizeof(void*) : size_of(member.type.value());
}

std::optional<Layout> layout_of(const Parameter& declared, Tokens source, const TypeNames& names) {
  std::optional<Layout> layout = LayoutReader(source, names).read(declared, 0);
  if (layout) spell_out_padding(*layout);
  return layout;
}

}  // namespace kjit::capture
