# The script behind kjit_embed. It writes the header OUTPUT from FILES: pairs of a name and a path.
set(table "")
while(FILES)
  list(POP_FRONT FILES name path)
  file(READ ${path} hex HEX)
  file(SIZE ${path} size)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND table "  {\"${name}\", {\"${escaped}\", ${size}}},\n")
endwhile()
file(WRITE ${OUTPUT} "#pragma once
#include <string_view>
#include <utility>
namespace kjit::embedded {
inline constexpr std::pair<std::string_view, std::string_view> ${NAME}[] = {
${table}};
}
")
