#pragma once

#include <cstring>
#include <memory>
#include <string>

#include "base/fd.hpp"
#include "base/reject.hpp"
#include "spec/data/stored_tensor.hpp"

namespace kjit::spec {

// A file that is read in parts. Copies share its descriptor.
class BinaryFile {
 public:
  explicit BinaryFile(const std::string& path);

  std::uint64_t size() const { return size_; }

  // Shorter than `bytes` only at the file's end.
  std::string read(std::uint64_t offset, std::uint64_t bytes) const;
  ReadBytes reader_from(std::uint64_t offset) const;

 private:
  std::shared_ptr<const Fd> file_;
  std::uint64_t size_;
};

template <class Number>
Number little_endian(std::string_view bytes, std::size_t offset) {
  Number number{};
  if (offset > bytes.size() || bytes.size() - offset < sizeof number) reject("it is cut short");
  std::memcpy(&number, &bytes[offset], sizeof number);
  return number;
}

}  // namespace kjit::spec
