#pragma once

#include <set>
#include <string>
#include <vector>

#include "daemon/compile/host_code.hpp"

namespace kjit::compile {

// The declarations that the entries may depend on. It goes by names alone, so it errs towards more.
class NeededCode {
 public:
  // If `with_host_code` is false, what `host_code` does not keep leads nowhere.
  NeededCode(const std::vector<const Outline*>& files, const std::vector<std::string>& entries,
             const HostCode& host_code, bool with_host_code);

  bool contains(const Declaration& declaration) const { return needed_.contains(&declaration); }

 private:
  bool is_named(const Declaration& declaration, std::string_view within) const;
  void visit(const Declaration& declaration, std::string_view within);
  void reach(Tokens start);

  const HostCode& host_code_;
  bool with_host_code_;
  Names types_;
  Names named_;
  std::set<const Declaration*> needed_;
};

}  // namespace kjit::compile
