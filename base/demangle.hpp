#pragma once

#include <string>

namespace kjit {

// "void scale<4>(float*, int)". A name that is not mangled is returned as it is.
std::string demangle(const std::string& symbol);

}  // namespace kjit
