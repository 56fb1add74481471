#include "client/sweep/documents.hpp"

#include "base/files.hpp"

namespace kjit::sweep {

std::string existing_file(const Field& field) {
  std::string path = field.location().resolve(field.string());
  if (!is_file(path))
    field.location().fail(concat("cannot find '", field.string(), "'"), "; looked for " + path);
  return path;
}

Table Documents::load(std::string_view text, const std::string& path) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    Location{path, 1, 1}.fail("this is UTF-16; save it as UTF-8");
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
    const std::string included = existing_file(*include);
    if (std::find(open_.begin(), open_.end(), real_path(included)) != open_.end())
      include->location().fail(concat("'", include->string(), "' includes itself"));
    file = file.over(load(read_file(included), included), Overlap::merge);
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
    base->location().fail(concat("the template '", name, "' extends itself"));
  chain.push_back(name);
  std::vector<std::string> known;
  for (const Table::Entry& entry : templates()) {
    if (entry.key == name)
      return table.over(extend(entry.value.table(Overlap::merge), std::move(chain)),
                        Overlap::merge);
    known.push_back(entry.key);
  }
  base->location().fail(concat("there is no template '", name, "'"), did_you_mean(name, known));
}

}  // namespace kjit::sweep
