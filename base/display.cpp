#include "base/display.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace kjit {

std::string printable(std::string_view text) {
  std::string safe = replace_all(text, "\r\n", "\n");
  for (std::size_t i = 0; i + 1 < safe.size(); ++i) {  // UTF-8 has control characters of its own
    if (safe[i] == '\xc2' && (safe[i + 1] & 0xe0) == 0x80) safe.replace(i, 2, "?");
  }
  std::replace_if(
      safe.begin(), safe.end(),
      [](unsigned char c) { return (c < ' ' && c != '\n' && c != '\t') || c == 0x7f; }, '?');
  return safe;
}

std::string figure(double value) {
  if (value == 0) return "";
  const double decimals = 3 - std::floor(std::log10(std::abs(value)));
  return fmt::format("{:.{}f}", value,
                     decimals > 0 ? static_cast<int>(std::min(decimals, 4.0)) : 0);
}

}  // namespace kjit
