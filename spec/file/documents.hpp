#pragma once

#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "spec/file/toml_table.hpp"

namespace kjit::spec {

// A sweep file merged with the files that it includes, whose keys it overrides. Owns the parsed
// TOML that the fields point to.
class Documents {
 public:
  // If `stored` is given, included files come from there.
  Documents(std::string_view text, const std::string& path,
            const std::map<std::string, std::string>* stored = nullptr)
      : stored_(stored), root_(load(text, path)) {}

  const Table& root() const { return root_; }

  const std::vector<std::string>& included() const { return included_; }

  std::vector<Table::Entry> templates() const;

  // A kernel or a reference, merged with the templates that it extends.
  Table extended(const Table& kernel) const;

 private:
  Table load(std::string_view text, const std::string& path);
  Table extend(const Table& table, std::vector<std::string> chain) const;

  const std::map<std::string, std::string>* stored_;
  std::deque<toml::table> parsed_;
  std::vector<std::string> open_;  // the files being read, outermost first
  std::vector<std::string> included_;
  Table root_;
};

}  // namespace kjit::spec
