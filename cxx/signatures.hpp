#pragma once

#include <string>
#include <string_view>
#include <vector>

// Finds the kernels of a source from its tokens, without preprocessing it.
namespace kjit {

// A parameter of a function or of a template.
struct Parameter {
  std::string type{};  // with no qualifiers or stars; "typename" for a template's type
  std::string name{};
  std::string fallback{};  // the default value
  int pointers = 0;
  bool is_const = false;  // for a pointer, whether its target is const
};

struct Signature {
  std::string name{};  // with its namespaces
  std::vector<Parameter> templates{};
  std::vector<Parameter> arguments{};
  std::string launch_bound{};
};

struct SourceOutline {
  std::vector<Signature> kernels;
  std::vector<Parameter> macros;  // macros with an integer default under #ifndef
  std::vector<std::string>
      undefined;  // names that look like macros, and that the file never defines
};

SourceOutline outline_source(std::string_view source);

}  // namespace kjit
