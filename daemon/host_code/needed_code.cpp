#include "daemon/host_code/needed_code.hpp"

#include <algorithm>

namespace kjit::host_code {

NeededCode::NeededCode(const std::vector<const Outline*>& files,
                       const std::vector<std::string>& entries, const Macros& macros,
                       const IsFollowed& is_followed)
    : macros_(macros), named_{"begin", "end", "get"} {
  for (const Outline* file : files) {
    for (const Declaration& declaration : file->declarations()) {
      if (declaration.kind == Declaration::Kind::type)
        types_.insert(declaration.names.begin(), declaration.names.end());
    }
  }
  for (const std::string& entry : entries) reach(cxx::lex(entry));
  for (std::size_t before = SIZE_MAX; before != needed_.size();) {
    before = needed_.size();
    for (const Outline* file : files) {
      for (const Declaration& declaration : file->declarations())
        visit(declaration, "", is_followed);
    }
  }
}

// Constructors and operators are used without being named. They count if their type does.
bool NeededCode::is_named(const Declaration& declaration, std::string_view within) const {
  const auto is_used = [&](std::string_view name) { return named_.contains(name); };
  if (!declaration.owner.empty() && declaration.kind == Declaration::Kind::function) {
    if (types_.contains(declaration.owner) && !is_used(declaration.owner)) return false;
    within = declaration.owner;
  }
  if (std::ranges::count(declaration.names, "operator") == 0)
    return std::ranges::any_of(declaration.names, is_used);
  const auto is_type = [&](const Token& token) { return types_.contains(token.text); };
  return !within.empty() || std::ranges::none_of(declaration.head, is_type) ||
         std::ranges::any_of(declaration.head, [&](const Token& token) {
           return is_type(token) && is_used(token.text);
         });
}

void NeededCode::visit(const Declaration& declaration, std::string_view within,
                       const IsFollowed& is_followed) {
  if (!contains(declaration)) {
    const bool is_data = !within.empty() && !is_detachable(declaration);
    if (!is_data && !is_named(declaration, within)) return;
    needed_.insert(&declaration);
    if (is_followed(declaration)) {
      for (const Tokens part : own_tokens(declaration)) reach(part);
    }
  }
  if (declaration.members.empty() || !is_followed(declaration)) return;
  for (const Declaration& member : declaration.members)
    visit(member, declaration.names.empty() ? "unnamed" : declaration.names[0], is_followed);
}

void NeededCode::reach(Tokens start) {
  for (std::vector<Tokens> pending{start}; !pending.empty();) {
    const Tokens tokens = pending.back();
    pending.pop_back();
    for (const Token& token : tokens) {
      if (!token.is_identifier() || !named_.insert(token.text).second) continue;
      if (const auto macro = macros_.find(token.text); macro != macros_.end())
        pending.emplace_back(macro->second);
    }
  }
}

}  // namespace kjit::host_code
