#include "cache/fingerprint.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include <charconv>
#include <memory>

#include "base/fd.hpp"

namespace kjit::cache {
namespace {

Fingerprint canonical(XXH128_hash_t hash) {
  XXH128_canonical_t big_endian;
  XXH128_canonicalFromHash(&big_endian, hash);
  return Fingerprint::from_bytes({reinterpret_cast<const char*>(&big_endian), sizeof big_endian})
      .value();
}

}  // namespace

Fingerprint Fingerprint::of(std::string_view data) {
  return canonical(XXH3_128bits(data.data(), data.size()));
}

Fingerprint Fingerprint::of_file(const std::string& path) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw_errno("cannot read " + path, ErrorCode::storage);
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       XXH3_freeState);
  XXH3_128bits_reset(state.get());
  std::array<char, 65536> chunk;
  while (const ssize_t count = ::read(file.get(), chunk.data(), chunk.size())) {
    if (count < 0) throw_errno("cannot read " + path, ErrorCode::storage);
    XXH3_128bits_update(state.get(), chunk.data(), static_cast<std::size_t>(count));
  }
  return canonical(XXH3_128bits_digest(state.get()));
}

std::optional<Fingerprint> Fingerprint::from_bytes(std::string_view bytes) {
  if (bytes.size() != size) return std::nullopt;
  Fingerprint fingerprint;
  bytes.copy(fingerprint.bytes_.data(), size);
  return fingerprint;
}

std::optional<Fingerprint> Fingerprint::from_hex(std::string_view hex) {
  if (hex.size() != 2 * size) return std::nullopt;
  Fingerprint fingerprint;
  for (std::size_t i = 0; i < size; ++i) {
    const char* digits = hex.data() + 2 * i;
    unsigned char byte = 0;
    if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) return std::nullopt;
    fingerprint.bytes_[i] = static_cast<char>(byte);
  }
  return fingerprint;
}

std::string Fingerprint::hex() const {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text(2 * size, '0');
  for (std::size_t i = 0; i < size; ++i) {
    const auto byte = static_cast<unsigned char>(bytes_[i]);
    text[2 * i] = digits[byte / 16];
    text[2 * i + 1] = digits[byte % 16];
  }
  return text;
}

Hasher& Hasher::add(std::string_view field) {
  add(field.size());
  fields_ += field;
  return *this;
}

Hasher& Hasher::add(std::uint64_t number) {
  for (int shift = 0; shift < 64; shift += 8) fields_ += static_cast<char>(number >> shift);
  return *this;
}

}  // namespace kjit::cache
