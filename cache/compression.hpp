#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cache/fingerprint.hpp"

namespace kjit::cache {

std::string compress(std::string_view bytes);

// Returns nullopt unless the decompressed bytes match `checksum`.
std::optional<std::string> decompress(std::string_view packed, const Fingerprint& checksum);

}  // namespace kjit::cache
