#pragma once

#include <string>
#include <string_view>

namespace kjit {

// Control characters, as a name or a compiler's log may hold, become '?'. Newlines and tabs stay.
std::string printable(std::string_view text);

// To four digits; nothing for zero.
std::string figure(double value);

}  // namespace kjit
