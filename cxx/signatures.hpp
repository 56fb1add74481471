#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cxx/declarations.hpp"

namespace kjit::cxx {

// A parameter of a function or of a template.
struct Parameter {
  std::string type{};  // with no qualifiers or stars; "typename" for a template's type
  std::string name{};
  std::string fallback{};  // the default value
  int pointers = 0;
  bool is_const = false;  // for a pointer, whether its target is const
};

struct Signature {
  std::string name{};
  std::vector<Parameter> templates{};
  std::vector<Parameter> arguments{};
  std::string launch_bound{};
};

// Reads one, such as `const float* x = nullptr`.
Parameter read_parameter(Tokens tokens);

// Reads those within the bracket that `tokens` starts with.
std::vector<Parameter> read_parameters(Tokens tokens);

// Its name has no namespaces, and is empty if it has no plain one, as in `void k<4>(int)`.
Signature signature_of(const Declaration& function);

// The __global__ functions that have a body, named with their namespaces.
std::vector<Signature> find_kernels(std::string_view source);

}  // namespace kjit::cxx
