#pragma once

#include <cstdint>
#include <string>

namespace kjit {

struct FileSystem {
  // The file system of the folder at `path`, or of its nearest ancestor that exists.
  static FileSystem at(std::string path);

  bool writable = false;
  // Other hosts may see the files, but cannot share memory maps or sockets through them.
  bool networked = false;
  std::uint64_t free_bytes = 0;
};

}  // namespace kjit
