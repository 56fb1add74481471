#pragma once

#include <string>

#include "tools/init/source_outline.hpp"

namespace kjit::init {

// A commented sweep file for these kernels, with a guess wherever one can be made. `source` is the
// path of their source, relative to the sweep file.
std::string write_skeleton(const SourceOutline& outline, std::string_view text,
                           const std::string& source);

}  // namespace kjit::init
