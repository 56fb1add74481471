#pragma once

#include <string>
#include <string_view>

namespace kjit {

// Replaces control characters, which a name or a compiler's log may contain, with '?'. Newlines and
// tabs are kept.
std::string printable(std::string_view text);

// Formats to about four significant digits. Zero gives an empty string.
std::string figure(double value);

}  // namespace kjit
