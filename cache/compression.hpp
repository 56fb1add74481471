#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cache/fingerprint.hpp"

namespace kjit::cache {

std::string compress(std::string_view bytes);

// Nothing unless it gives back the very bytes that have this checksum.
std::optional<std::string> decompress(std::string_view packed, const Fingerprint& checksum);

}  // namespace kjit::cache
