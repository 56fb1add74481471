#include "spec/data/binary_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

namespace kjit::spec {

BinaryFile::BinaryFile(const std::string& path)
    : file_(std::make_shared<Fd>(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK))) {
  struct stat status {};
  if (!*file_ || ::fstat(file_->get(), &status) != 0)
    throw_errno("cannot read it", ErrorCode::invalid_argument);
  if (!S_ISREG(status.st_mode)) reject("it is not a regular file");
  size_ = status.st_size;
}

std::string BinaryFile::read(std::uint64_t offset, std::uint64_t bytes) const {
  std::string piece(std::min(bytes, size_ - std::min(offset, size_)), '\0');
  for (std::size_t done = 0; done < piece.size();) {
    const ssize_t count =
        ::pread(file_->get(), &piece[done], piece.size() - done, static_cast<off_t>(offset + done));
    if (count < 0) throw_errno("cannot read it", ErrorCode::invalid_argument);
    if (count == 0) piece.resize(done);
    done += count;
  }
  return piece;
}

ReadBytes BinaryFile::reader_from(std::uint64_t offset) const {
  return [file = *this, offset](std::size_t bytes) mutable {
    std::string piece = file.read(offset, bytes);
    offset += piece.size();
    return piece;
  };
}

}  // namespace kjit::spec
