#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "daemon/host_code/host_code.hpp"

namespace kjit::host_code {

// The declarations that the entries may depend on. It goes by names alone, so it errs towards more.
class NeededCode {
 public:
  using IsFollowed = std::function<bool(const Declaration&)>;

  // Only the declarations that are followed make others needed.
  NeededCode(const std::vector<const Outline*>& files, const std::vector<std::string>& entries,
             const Macros& macros, const IsFollowed& is_followed);

  bool contains(const Declaration& declaration) const { return needed_.contains(&declaration); }

 private:
  bool is_named(const Declaration& declaration, std::string_view within) const;
  void visit(const Declaration& declaration, std::string_view within,
             const IsFollowed& is_followed);
  void reach(Tokens start);

  const Macros& macros_;
  Names types_;
  Names named_;
  std::set<const Declaration*> needed_;
};

}  // namespace kjit::host_code
