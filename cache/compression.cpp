#include "cache/compression.hpp"

#include <zstd.h>

#include "kjit/error.hpp"

namespace kjit::cache {

std::string compress(std::string_view bytes) {
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t size =
      ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), ZSTD_CLEVEL_DEFAULT);
  if (ZSTD_isError(size) != 0) throw Error(ErrorCode::storage, ZSTD_getErrorName(size));
  packed.resize(size);
  return packed;
}

std::optional<std::string> decompress(std::string_view packed, const Fingerprint& checksum) {
  constexpr std::uint64_t max_bytes = 256 << 20;  // the limit on a protocol message
  const std::uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (size > max_bytes) return std::nullopt;  // this also catches zstd's error codes
  std::string bytes(size, '\0');
  if (ZSTD_decompress(bytes.data(), size, packed.data(), packed.size()) != size ||
      Fingerprint::of(bytes) != checksum)
    return std::nullopt;
  return bytes;
}

}  // namespace kjit::cache
