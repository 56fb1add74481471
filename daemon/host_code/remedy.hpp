#pragma once

#include <string>
#include <variant>

#include "daemon/host_code/stripper.hpp"

namespace kjit::host_code {

struct RemoveHostCode {
  std::string file;
};
struct RemoveHostLibrary {
  std::string file;
};
struct RemoveDeclaration {
  Place place;
  Stripper::Scope scope;
  std::string error;  // the heading of the one that it answers
};
struct RestoreDeclarations {
  std::string name;
};
struct LeaveOutHeader {
  std::string path;
};
struct AddHeader {
  std::string name;  // one of kjit's
  bool comes_first = false;
};
struct AddTorchTypes {};
struct UseCxx20 {};
struct DisableHalfOperators {};

// One change to what the compiler is given. Applying it a second time does nothing.
using Remedy =
    std::variant<RemoveHostCode, RemoveHostLibrary, RemoveDeclaration, RestoreDeclarations,
                 LeaveOutHeader, AddHeader, AddTorchTypes, UseCxx20, DisableHalfOperators>;

// What nvcc makes visible in every file.
inline const AddHeader add_implicit_header{"kjit/implicit.h"};

}  // namespace kjit::host_code
