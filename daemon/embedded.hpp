#pragma once

#include <span>
#include <string_view>

namespace kjit {

// A file built into kjitd; CMakeLists.txt lists them.
struct EmbeddedFile {
  std::string_view name;
  std::string_view contents;
};

std::span<const EmbeddedFile> embedded_files();

inline std::string_view embedded_file(std::string_view name) {
  for (const EmbeddedFile& file : embedded_files()) {
    if (file.name == name) return file.contents;
  }
  return {};
}

}  // namespace kjit
