#include <zlib.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "base/text.hpp"
#include "spec/data/archives.hpp"
#include "spec/data/npy.hpp"

// A .npz file is a ZIP archive of .npy files. The offsets here are those of PKWARE's APPNOTE.
// Debian 12 has no ZIP library that would do: libzip is only shared, libarchive cannot be linked
// statically into a shared library, and minizip misreads ZIP64.
namespace kjit::spec {
namespace {

constexpr std::uint16_t zip_stored = 0;
constexpr std::uint16_t zip_deflated = 8;
constexpr std::uint64_t max_deflate_ratio = 1032;

struct ZipMember {
  std::uint16_t method;
  std::uint32_t crc;
  std::uint64_t bytes;
  std::uint64_t compressed_bytes;
  std::uint64_t header_offset;
};

class Inflater {
 public:
  explicit Inflater(ReadBytes source) : source_(std::move(source)) {
    if (inflateInit2(&stream_, -MAX_WBITS) != Z_OK)
      throw Error(ErrorCode::out_of_memory, "out of memory");
  }
  ~Inflater() { inflateEnd(&stream_); }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;

  std::string read(std::size_t bytes) {
    std::string piece(bytes, '\0');
    stream_.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream_.avail_out = static_cast<uInt>(bytes);
    for (int status = Z_OK; stream_.avail_out > 0 && status != Z_STREAM_END;) {
      if (stream_.avail_in == 0) {
        input_ = source_(1 << 16);
        stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
        stream_.avail_in = static_cast<uInt>(input_.size());
      }
      status = inflate(&stream_, Z_NO_FLUSH);
      if (status != Z_OK && status != Z_STREAM_END) reject("its compressed data is damaged");
    }
    piece.resize(bytes - stream_.avail_out);
    return piece;
  }

 private:
  ReadBytes source_;
  std::string input_;
  z_stream stream_{};
};

// Checks a member's CRC when its last byte is read.
class CheckedReader {
 public:
  CheckedReader(ReadBytes source, const ZipMember& member)
      : source_(std::move(source)), unread_bytes_(member.bytes), expected_crc_(member.crc) {}

  std::uint64_t unread_bytes() const { return unread_bytes_; }

  std::string read(std::size_t bytes) {
    std::string piece = source_(std::min<std::uint64_t>(bytes, unread_bytes_));
    crc_ = crc32_z(crc_, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
    unread_bytes_ -= piece.size();
    if (unread_bytes_ == 0 && crc_ != expected_crc_) reject("it is damaged: its CRC is wrong");
    return piece;
  }

 private:
  ReadBytes source_;
  std::uint64_t unread_bytes_;
  uLong expected_crc_;
  uLong crc_ = 0;
};

std::string central_directory(const BinaryFile& file) {
  constexpr std::uint64_t longest_ending = (1 << 16) + 128;
  const std::string ending =
      file.read(file.size() - std::min(file.size(), longest_ending), longest_ending);
  const std::size_t end = ending.rfind("PK\5\6");
  if (end == std::string::npos) reject("it is not a .npz file, or is cut short");
  if (end >= 20 && ending.compare(end - 20, 4, "PK\6\7") == 0) {
    const std::string zip64_end = file.read(little_endian<std::uint64_t>(ending, end - 12), 56);
    return file.read(little_endian<std::uint64_t>(zip64_end, 48),
                     little_endian<std::uint64_t>(zip64_end, 40));
  }
  return file.read(little_endian<std::uint32_t>(ending, end + 16),
                   little_endian<std::uint32_t>(ending, end + 12));
}

// A number that needs more than 32 bits is in the ZIP64 extra field.
void widen(ZipMember& member, std::string_view extra) {
  for (std::size_t at = 0; at < extra.size();
       at += 4 + little_endian<std::uint16_t>(extra, at + 2)) {
    if (little_endian<std::uint16_t>(extra, at) != 1) continue;
    std::size_t next = at + 4;
    for (std::uint64_t* number : {&member.bytes, &member.compressed_bytes, &member.header_offset}) {
      if (*number == UINT32_MAX)
        *number = little_endian<std::uint64_t>(extra, std::exchange(next, next + 8));
    }
  }
}

StoredTensor open_member(const BinaryFile& file, const ZipMember& member) {
  const std::string header = file.read(member.header_offset, 30);
  ReadBytes read = file.reader_from(member.header_offset + header.size() +
                                    little_endian<std::uint16_t>(header, 26) +
                                    little_endian<std::uint16_t>(header, 28));
  if (member.method != zip_stored && member.method != zip_deflated)
    reject("it is compressed in an unknown way");
  if (member.bytes / max_deflate_ratio > file.size()) reject("it is cut short");
  if (member.method == zip_deflated)
    read = [inflater = std::make_shared<Inflater>(read)](std::size_t bytes) {
      return inflater->read(bytes);
    };
  const auto checked = std::make_shared<CheckedReader>(std::move(read), member);
  StoredTensor tensor =
      open_npy([checked](std::size_t bytes) { return checked->read(bytes); }, member.bytes);
  tensor.require_bytes(checked->unread_bytes());  // so that decoding it reaches the CRC
  return tensor;
}

}  // namespace

Archive open_npz(const BinaryFile& file) {
  const std::string directory = central_directory(file);
  Archive archive;
  for (std::string_view rest = directory; rest.starts_with("PK\1\2");) {
    ZipMember member{little_endian<std::uint16_t>(rest, 10), little_endian<std::uint32_t>(rest, 16),
                     little_endian<std::uint32_t>(rest, 24), little_endian<std::uint32_t>(rest, 20),
                     little_endian<std::uint32_t>(rest, 42)};
    const std::size_t extra = 46 + little_endian<std::uint16_t>(rest, 28);
    const std::size_t comment = extra + little_endian<std::uint16_t>(rest, 30);
    const std::size_t end = comment + little_endian<std::uint16_t>(rest, 32);
    if (end > rest.size()) reject("it is cut short");
    widen(member, rest.substr(extra, comment - extra));
    if (const std::string_view name = rest.substr(46, extra - 46); name.ends_with(".npy"))
      archive[std::string(name.substr(0, name.size() - 4))] = [file, member] {
        return open_member(file, member);
      };
    rest.remove_prefix(end);
  }
  return archive;
}

}  // namespace kjit::spec
