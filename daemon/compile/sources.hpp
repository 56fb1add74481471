#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

// What can be learned of the preprocessor's work without running it. Both branches of an #if count.
namespace kjit::compile {

// The text of each of a program's files, by name.
using Sources = std::map<std::string, std::string>;

// Whether the code names `macro`, directly or through other macros.
bool may_expand(const Sources& sources, std::string_view macro);

// "cuda.h", for #include <cuda.h> or "cuda.h".
std::vector<std::string> included_names(std::string_view text);

std::vector<std::string> defined_macros(std::string_view text);

// The names in #if, #ifdef and the like. One whose branches are all empty does not count.
std::set<std::string> tested_macros(std::string_view text);

}  // namespace kjit::compile
