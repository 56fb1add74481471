#include "spec/file/documents.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "spec/file/limits.hpp"

namespace kjit::spec {
namespace {

// The length of the string that `text` starts with, including its quotes.
std::size_t toml_string_length(std::string_view text) {
  const char quote = text[0];
  const std::string_view fence = text.substr(0, text.starts_with(std::string(3, quote)) ? 3 : 1);
  std::size_t at = fence.size();
  while (at < text.size() && !text.substr(at).starts_with(fence))
    at += quote == '"' && text[at] == '\\' ? 2 : 1;
  // A multi-line string may end in quotes of its own.
  return std::min(text.find_first_not_of(quote, at), text.size());
}

// toml++ recurses through tables, and sets no limit on those that a dotted key makes.
void refuse_deep_nesting(std::string_view text, const std::string& path) {
  std::size_t brackets = 0;
  std::size_t key_parts = 1;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"' || c == '\'') at += toml_string_length(text.substr(at)) - 1;
    if (c == '#') at = std::min(text.find('\n', at), text.size()) - 1;
    if (c == '[' || c == '{') ++brackets;
    if ((c == ']' || c == '}') && brackets > 0) --brackets;
    if (c == '.') ++key_parts;
    if (c == '=' || c == ',' || c == '\n') key_parts = 1;
    if (std::max(brackets, key_parts) <= max_file_nesting) continue;
    const std::string_view before = text.substr(0, at);
    const auto line = static_cast<std::size_t>(1 + std::count(before.begin(), before.end(), '\n'));
    Location{path, line, at - before.rfind('\n')}.fail(
        fmt::format("TOML may nest at most {} deep", max_file_nesting));
  }
}

}  // namespace

Table Documents::load(std::string_view text, const std::string& path) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    Location{path, 1, 1}.fail("this is UTF-16; save it as UTF-8");
  refuse_deep_nesting(text, path);
  try {
    parsed_.push_back(toml::parse(text));
  } catch (const toml::parse_error& error) {
    Location{path, error.source().begin.line, error.source().begin.column}.fail(
        std::string(error.description()));
  }
  Table file(parsed_.back(), {path, 1, 1});
  open_.push_back(real_path(path));
  const std::vector<Field> includes = file.items("include");
  for (auto include = includes.rbegin(); include != includes.rend(); ++include) {
    const std::string included = include->location().resolve(include->string());
    if (stored_ != nullptr ? !stored_->contains(included) : !is_file(included))
      include->location().fail(fmt::format("cannot find '{}'", include->string()),
                               "; looked for " + included);
    if (std::find(open_.begin(), open_.end(), real_path(included)) != open_.end())
      include->location().fail(fmt::format("'{}' includes itself", include->string()));
    included_.push_back(included);
    if (included_.size() > max_includes)
      include->location().fail(
          fmt::format("a sweep may include files at most {} times", max_includes));
    file = file.over(
        load(stored_ != nullptr ? stored_->at(included) : read_file(included, max_sweep_file_bytes),
             included),
        Overlap::merge);
  }
  open_.pop_back();
  return file;
}

std::vector<Table::Entry> Documents::templates() const {
  const std::optional<Field> all = root_.find("template");
  return all ? all->table(Overlap::merge).entries() : std::vector<Table::Entry>();
}

Table Documents::extended(const Table& kernel) const { return extend(kernel, {}); }

Table Documents::extend(const Table& table, std::vector<std::string> chain) const {
  const std::optional<Field> base = table.find("extends");
  if (!base) return table;
  const std::string name = base->string();
  if (std::find(chain.begin(), chain.end(), name) != chain.end())
    base->location().fail(fmt::format("the template '{}' extends itself", name));
  if (chain.size() == max_extends_depth)
    base->location().fail(
        fmt::format("templates may be stacked at most {} deep", max_extends_depth));
  chain.push_back(name);
  std::vector<std::string> known;
  for (const Table::Entry& entry : templates()) {
    if (entry.key == name)
      return table.over(extend(entry.value.table(Overlap::merge), std::move(chain)),
                        Overlap::merge);
    known.push_back(entry.key);
  }
  base->location().fail(fmt::format("there is no template '{}'", name), did_you_mean(name, known));
}

}  // namespace kjit::spec
