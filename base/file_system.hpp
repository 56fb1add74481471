#pragma once

#include <cstdint>
#include <string>

namespace kjit {

struct FileSystem {
  // Of the folder at `path`, or of the nearest one above it that exists.
  static FileSystem at(std::string path);

  bool writable = false;
  bool networked = false;  // other hosts may see it, and share neither its memory maps nor sockets
  std::uint64_t free_bytes = 0;
};

}  // namespace kjit
