#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace kjit::compile {

// The text of each of a program's own files, by name.
using Sources = std::map<std::string, std::string>;

// Overwrites with spaces the declarations that only host code needs, so that an ordinary .cu file
// can be compiled by a run-time compiler. Directives stay, and everything else keeps its line and
// column.
//
// Whatever is marked __global__, __device__, __constant__ or __shared__ is kept, and so is
// everything that such code or `entries` refers to by name, unless that is clearly host code.
Sources without_host_code(const Sources& sources, const std::vector<std::string>& entries);

// Whether the code names `macro`, directly or through other macros.
bool may_expand(const Sources& sources, std::string_view macro);

}  // namespace kjit::compile
