#pragma once

#include <string>
#include <string_view>
#include <vector>

// Finds the kernels of a source from its tokens, without preprocessing it.
namespace kjit::init {

// A function's or a template's.
struct Parameter {
  std::string type{};  // with no qualifiers or stars; "typename" for a template's type
  std::string name{};
  std::string fallback{};  // its default
  int pointers = 0;
  bool is_const = false;  // what it points to
};

struct Signature {
  std::string name{};  // with its namespaces
  std::vector<Parameter> templates{};
  std::vector<Parameter> arguments{};
  std::string launch_bound{};
};

struct SourceOutline {
  std::vector<Signature> kernels;
  std::vector<Parameter> macros;  // those that an #ifndef gives a whole number, and so may be set
  std::vector<std::string>
      undefined;  // names that look like macros, and that the file never defines
};

SourceOutline outline_source(std::string_view source);

}  // namespace kjit::init
