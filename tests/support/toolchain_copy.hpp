#pragma once

#include <filesystem>
#include <string>

#include "base/files.hpp"

namespace kjit::test {

// Makes `prefix`/lib a folder of links to the files beside `library`, so that a test can swap one.
inline void mirror_libraries(const std::string& library, const std::string& prefix) {
  make_directories(prefix + "/lib");
  for (const auto& entry : std::filesystem::directory_iterator(parent_path(library))) {
    std::filesystem::create_symlink(entry.path(),
                                    prefix + "/lib/" + entry.path().filename().string());
  }
}

// Replaces the link or file at `path`, never what a link points to.
inline void replace_file(const std::string& path, const std::string& contents) {
  std::filesystem::remove(path);
  write_file(path, contents);
}

}  // namespace kjit::test
