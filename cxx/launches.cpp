#include "cxx/launches.hpp"

#include <algorithm>
#include <array>

namespace kjit::cxx {
namespace {

// The name that `tokens` end with.
Tokens last_name(Tokens tokens) {
  std::size_t start = tokens.size();
  const auto follows = [&](std::string_view text) {
    return start > 0 && tokens[start - 1] == text;
  };
  if (follows(")")) return tokens.subspan(start_of_last_group(tokens));
  while (true) {
    if (follows(">")) start = start_of_last_group(tokens.first(start));
    if (start > 0 && tokens[start - 1].is_identifier()) --start;
    if (follows("template")) --start;
    const std::size_t joiners = follows("::") ? 1 : start > 2 && follows("#") ? 2 : 0;
    if (joiners == 0) return tokens.subspan(start);
    start -= joiners;
  }
}

}  // namespace

std::vector<Launch> find_launches(Tokens code) {
  constexpr std::array<std::string_view, 4> ending{">", ">", ">", "("};
  std::vector<Launch> launches;
  while (has(code, "<<<")) {
    const Tokens earlier = before(code, {"<<<"});
    code = code.subspan(earlier.size() + 1);
    const Tokens later = before(code, {"<<<"});
    const auto close = std::search(later.begin(), later.end(), ending.begin(), ending.end());
    const Tokens kernel = last_name(earlier);
    if (close == later.end() || kernel.empty()) continue;  // as in `operator<<<T>`
    const Tokens geometry(later.begin(), close);
    code = code.subspan(geometry.size() + 3);
    launches.push_back({kernel, geometry, code});
  }
  return launches;
}

}  // namespace kjit::cxx
