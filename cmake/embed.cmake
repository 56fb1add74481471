# Writes OUTPUT, which defines kjit::embedded_files(), from FILES: pairs of a name and a path.
set(table "")
while(FILES)
  list(POP_FRONT FILES name path)
  file(READ ${path} hex HEX)
  file(SIZE ${path} size)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND table "  {\"${name}\", {\"${escaped}\", ${size}}},\n")
endwhile()
file(WRITE ${OUTPUT} "#include \"daemon/embedded.hpp\"
#pragma GCC diagnostic ignored \"-Woverlength-strings\"
static constexpr kjit::EmbeddedFile embedded_table[] = {
${table}};
std::span<const kjit::EmbeddedFile> kjit::embedded_files() { return embedded_table; }
")
