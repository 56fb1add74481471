#pragma once

#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "cxx/outline.hpp"

namespace kjit::host_code {

using cxx::Declaration;
using cxx::Outline;
using cxx::Token;
using cxx::Tokens;

using Names = std::unordered_set<std::string_view>;
using Macros = std::unordered_map<std::string_view, std::vector<Token>>;  // each with its bodies

// Decides, over all of a program's files, which declarations only host code needs.
//
// Whatever is marked __global__, __device__, __constant__ or __shared__ is kept, and so is
// everything that such code or `entries` refers to by name, unless that is clearly host code.
class HostCode {
 public:
  HostCode(const std::vector<const Outline*>& files, const std::vector<std::string>& entries);

  bool keeps(const Declaration& declaration) const { return kept_.contains(&declaration); }
  bool is_device(const Declaration& declaration) const;
  const Macros& macros() const { return macros_; }

 private:
  void note_definitions(const Declaration& declaration, std::string_view within = {});
  bool has_marker(Tokens tokens) const;
  bool has_host_code(Tokens tokens, bool any_mention = false) const;
  bool is_host(const Declaration& declaration) const;
  bool learn_names();
  bool is_needed(const Declaration& declaration) const;
  bool specializes_user_class(const Declaration& declaration) const;
  bool is_reachable(const Declaration& declaration) const;
  void keep(const Declaration& declaration);
  void reach(Tokens start);

  std::vector<const Declaration*> all_;
  std::unordered_map<std::string_view, std::vector<const Declaration*>> by_name_;
  Macros macros_;
  std::unordered_map<std::string_view, std::vector<const Declaration*>> definitions_;
  Names markers_{"__global__", "__device__", "__constant__", "__shared__", "__managed__"};
  Names host_names_;
  Names named_;
  Names called_;
  std::set<const Declaration*> kept_;
};

}  // namespace kjit::host_code
