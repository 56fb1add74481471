#include "base/write_in_pieces.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "base/fd.hpp"
#include "base/files.hpp"

namespace kjit {

void write_in_pieces(const std::string& path, const Pieces& pieces) {
  struct stat status {};
  // Such as /dev/stdout, or a pipe.
  const bool in_place = ::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
  const std::string target = in_place ? path : real_path(path);
  const std::string temporary = in_place ? path : fmt::format("{}.{}.tmp", target, ::getpid());
  const Fd file(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file) throw_errno("cannot write " + path, ErrorCode::storage);
  try {
    pieces([&](std::string_view piece) { write_all(file, piece); });
    if (!in_place && ::rename(temporary.c_str(), target.c_str()) != 0) {
      throw_errno("cannot replace", ErrorCode::storage);
    }
  } catch (const Error& error) {
    if (!in_place) ::unlink(temporary.c_str());
    throw Error(error.code(), fmt::format("{}: {}", path, error.what()));
  }
}

}  // namespace kjit
