#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kjit::cache {

// An XXH3-128 hash. It guards against accidents, not adversaries.
class Fingerprint {
 public:
  static constexpr std::size_t size = 16;

  static Fingerprint of(std::string_view data);
  static Fingerprint of_file(const std::string& path);
  static std::optional<Fingerprint> from_bytes(std::string_view bytes);
  static std::optional<Fingerprint> from_hex(std::string_view hex);

  std::string_view bytes() const { return {bytes_.data(), size}; }
  std::string hex() const;

  friend bool operator==(const Fingerprint& a, const Fingerprint& b) {
    return a.bytes_ == b.bytes_;
  }
  friend bool operator<(const Fingerprint& a, const Fingerprint& b) {
    return a.bytes() < b.bytes();
  }

 private:
  std::array<char, size> bytes_{};
};

// Fingerprints a sequence of fields. Each field's length is included, so ("ab", "c") differs from
// ("a", "bc").
class Hasher {
 public:
  Hasher& add(std::string_view field);
  Hasher& add(std::uint64_t number);
  Hasher& add(const Fingerprint& fingerprint) { return add(fingerprint.bytes()); }

  template <class Range>
  Hasher& add_all(const Range& fields) {
    add(fields.size());
    for (const auto& field : fields) add(field);
    return *this;
  }

  Fingerprint finish() const { return Fingerprint::of(fields_); }

 private:
  std::string fields_;
};

}  // namespace kjit::cache
