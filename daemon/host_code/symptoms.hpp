#pragma once

#include <string>
#include <vector>

#include "daemon/compile/diagnostics.hpp"

namespace kjit::host_code {

// An error, with what its wording says about its cause. Remedies go by these, and never by words.
struct Symptom {
  explicit Symptom(const compile::Diagnostic& error);

  std::vector<compile::Place> places;  // the innermost first
  std::string heading;
  std::vector<std::string> quoted_names;
  // The names whose removal may have caused it. "operator" stands for any operator.
  std::vector<std::string> suspects;

  bool is_in_instantiation;
  bool is_missing_header;
  bool is_unknown_name;
  bool is_failed_assertion;
  bool is_ambiguous_builtin;  // several overloads fit a type such as __half
  bool needs_cxx20;
  bool needs_std;      // part of the standard library
  bool needs_runtime;  // a name of CUDA's runtime API
  bool names_torch;    // one of PyTorch's namespaces
  bool is_missing_from_torch;
};

}  // namespace kjit::host_code
